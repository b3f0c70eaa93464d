"""Nomad's records: one file for each kind, with its schema, its reading and its writing.

The schemas are also the allow-list. A field that none of them names is never taken from a server,
a snapshot or a job file. `base.py` explains the notation, `parsing.py` reads JSON by it, and
`assembly.py` joins the records of one moment into a `Cluster`.
"""
