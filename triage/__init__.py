"""From a breach of a rule to a finding with a stable ID.

A search records each breach as a hit (hits.py), and queues it (backlog.py). Examining a hit
(examine.py) shrinks its scenario (shrinker.py) until only what the breach needs is left. The
ingredients of that scenario (ingredients.py) are the trigger, and the rule and the trigger give the
ID (identity.py). Hits with one cause become one finding (grouping.py). The catalogue may then name
it as a fault of Nomad (labels.py), and a baseline may make it known (baseline.py).
"""
