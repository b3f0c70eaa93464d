"""The parts of a step that several families look for witnesses among."""

from collections.abc import Iterator

from allocheck.checks.rules.candidates import Candidate
from allocheck.checks.rules.refusals import refused_nodes
from allocheck.checks.rules.step import Step
from allocheck.checks.witnesses.base import Among
from allocheck.spec.allocation.resources import offer
from allocheck.spec.model import Alloc

the_event = Among(lambda step: [step.event])
each_placement = Among(lambda step: step.placed)


@Among
def each_full_node(step: Step) -> Iterator[tuple[Candidate, str]]:
    """Each node that had no room for a job that the step blocked, and what it was short of."""
    for job_id in step.after.blocked - step.before.blocked:
        for it in (each for each in refused_nodes(step, job_id) if isinstance(each, Candidate)):
            if isinstance(short_of := offer(it.node, it.slot.group, it.holders), str):
                yield it, short_of


def predecessor(step: Step, alloc: Alloc) -> Alloc | None:
    """What a new allocation replaces. An adapter need not link the two, so without a link it is
    one of the same name that the step stopped."""
    if alloc.previous:
        return step.previous(alloc)
    namesakes = (it for it in step.stopped if it.name == alloc.name and it is not alloc)
    return next((it for it in namesakes if not alloc.job.per_node or it.node == alloc.node), None)
