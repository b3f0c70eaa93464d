"""Guided search: keeping the scenarios that reach something new, and varying those.

What a scenario reaches is a set of **marks** (`marks.py`): blocks of the server's code, and
abstract states of the spec's model. `corpus.py` keeps the scenarios that add a mark, and picks
those to vary. `generator/mutation.py` varies them. `vetted.py` is the corpus that ships with
allocheck, for a gate.
"""
