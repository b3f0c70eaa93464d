"""Judging only what a step changed. The cluster before it has been judged already, so a rule that
looks at one node at a time need not look again at a node on which nothing happened."""

from allocheck.checks.rules import RULES
from allocheck.checks.rules.step import Step
from allocheck.spec.model import replace

BY_NODE = frozenset(rule.id for rule in RULES if rule.by_node)


def narrowed(step: Step) -> Step | None:
    """The step, cut down to the nodes that it touched. None if it touched none."""
    before, after = step.before, step.after
    touched = {alloc.node for alloc in step.placed} | {new.node for _, new in step.changed}
    touched.update(
        name
        for name, node in after.nodes.items()
        if (old := before.nodes.get(name)) is not node and old != node
    )
    if len(touched) in (0, len(after.nodes)):
        return step if touched else None
    nodes = {name: node for name, node in after.nodes.items() if name in touched}
    allocs = {key: alloc for key, alloc in after.allocs.items() if alloc.node in touched}
    return Step(before, step.event, replace(after, nodes=nodes, allocs=allocs), None, step.features)
