"""Which of its code a server ran, for a binary that was built with Go's coverage counters.

Such a binary divides its functions into blocks of statements, and keeps a counter for each block.
`metadata.py` reads where the blocks are in the source. `counters.py` reads the counters out of the
running process, and `tracker.py` keeps them by scenario and step. `diff.py` finds the blocks that a
change touches, and `summary.py` says what a run reached.
"""
