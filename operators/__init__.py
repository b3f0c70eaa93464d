"""Questions about an operator's own cluster: `audit`, `explain` and `what-if`.

Each works on a capture of the cluster, so none of them can change it.
"""
