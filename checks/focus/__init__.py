"""Judging only what a step touched, so that its cost does not follow the size of the cluster.

The cluster before a step has been judged already. So the rules and the reference get a **part** of
a large cluster, which looks to them like a small one:

- the jobs that the step concerned (`touched`), with all their allocations;
- the nodes that it changed, those that hold these jobs, and a few of each class of the other
  nodes that could take them (`stand_ins`);
- the allocations of other jobs on all those nodes, which are the part's **neighbours**.

A part can only acquit. If it shows a breach, the judge takes the step again on the whole cluster.
So a part that lacks something may cost time, but the words of a finding never come from one.
"""

from allocheck.checks.focus.parts import Focus, by_node

__all__ = ["Focus", "by_node"]
