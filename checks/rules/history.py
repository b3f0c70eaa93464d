"""The `intake` rules for a server's history: enforced indexes, and garbage collection."""

from collections.abc import Iterator

from allocheck.checks.rules.base import Breach, Verdict, step_rule
from allocheck.checks.rules.exemptions import CHANGED_IN_BURST
from allocheck.checks.rules.step import Step
from allocheck.spec.history.garbage import is_job_over, is_needed, is_node_over
from allocheck.spec.history.versions import is_stale
from allocheck.spec.model import events as ev
from allocheck.spec.model import replace


@step_rule(
    "intake.enforced",
    "A write that enforces a job's index is refused if the job has changed since.",
    rank=2005,
    evidence="Docs, `job run` and `job scale`: `-check-index`.",
)
def enforced(step: Step) -> Iterator[Verdict]:
    for before, event, *_ in step.accepted:
        if isinstance(event, ev.JobChange) and is_stale(step.before, before, event):
            expected = f"a write with an outdated index of {ev.job_id_of(event)} is refused"
            yield Breach(expected, "it is taken")


@step_rule(
    "intake.collected",
    "Only garbage collection forgets a job, an allocation or a node, and only one that is over. It "
    "keeps finished work that would run again, and failures that a reschedule policy counts on.",
    rank=2045,
    evidence="Docs, garbage collection. Source: `gcEval` and `allocGCEligible` say what they keep, "
    "and why.",
    exemptions=(CHANGED_IN_BURST,),
)
def collected(step: Step) -> Iterator[Verdict]:
    is_ordered = ev.GarbageCollect() in step.events
    for what, is_over in _forgotten(step):
        if not is_ordered:
            yield Breach(f"{what} stays on record", "it is gone")
        elif not is_over:
            breach = Breach(f"{what} is still needed, and stays on record", "it is collected")
            yield CHANGED_IN_BURST if step.is_burst else breach


def _forgotten(step: Step) -> Iterator[tuple[str, bool]]:
    """Each thing that the step forgot, and whether it was over before or after the step's plans."""
    before, after = step.before, step.after
    for job in (before.jobs[it] for it in sorted(step.collected & before.jobs.keys())):
        yield f"job {job.id}", is_job_over(before, job)
    for old, new in step.changed:
        if new.collected and not old.collected:
            is_over = not is_needed(before, old) or (
                step.has_timer_due and not is_needed(after, replace(new, collected=False))
            )
            yield old.address, is_over
    for node in after.nodes.values():
        if node.collected and not before.nodes.get(node.name, node).collected:
            yield f"node {node.name}", is_node_over(before, before.nodes[node.name])
