"""The model checker: it visits every state that is reachable within stated bounds.

`profiles` says which small worlds are explored. A model gives a world's states and transitions:
`sequential` with one scheduler, and `interleaved` with two. `symmetry` says when two states are the
same, `search` walks the graph, and `run` turns what it finds into findings.
"""
