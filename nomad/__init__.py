"""Real Nomad.

`target.py` makes a server a target. It starts one (`binaries.py`, `server.py`), turns each event
into calls (`calls.py`), and makes them, waits and reads the result back (`driver/`). `inputs/`
reads what an operator brings: a live cluster, a snapshot or a job file. Both know Nomad's data
only through `records/`. `coverage/` reads which of its code a server has run.
"""
