"""What witnesses infer for an adapter that neither links allocations nor numbers its commits."""

from allocheck.checks.rules.step import Step
from allocheck.spec.model import Alloc


def predecessor(step: Step, alloc: Alloc) -> Alloc | None:
    """What a new allocation replaces: without a link, a namesake that the step stopped."""
    if alloc.previous:
        return step.after.allocs.get(alloc.previous)
    namesakes = (it for it in step.stopped if it.name == alloc.name and it is not alloc)
    return next((it for it in namesakes if not alloc.job.per_node or it.node == alloc.node), None)


def plans_in(step: Step) -> int:
    """How many placed something. A plan is one job's."""
    return len({(alloc.placed_in, alloc.job.id) for alloc in step.placed})
