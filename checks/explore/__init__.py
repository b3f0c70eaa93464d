"""The model checker: every reachable state within stated bounds."""
