"""What the scheduler can be held to have seen when it evaluated a job.

After a single event, that is the cluster with the event recorded. In a burst, an evaluation may
run between any two events, so only bounds are known.
"""

from itertools import dropwhile

from allocheck.checks.rules.base import Exemption
from allocheck.checks.rules.step import Step
from allocheck.spec.allocation.feasibility import unsuitable
from allocheck.spec.model import Alloc, Cluster, Job
from allocheck.spec.model.events import NodeDown, StopJob
from allocheck.spec.rollouts.updates import is_destructive

SYSBATCH_OVERLOOKED = Exemption(
    "sysbatch-on-silent-node",
    "The allocation is sysbatch work, and this step did not evaluate its job with its node silent.",
    "Source: `createNodeEvals` leaves sysbatch jobs out, and says that it means to.",
)


def first_seen(step: Step, job_id: str, placed: Alloc | None = None) -> Cluster:
    """The earliest state on which the step may have evaluated the job or, with `placed`, made the
    plan that placed that allocation."""
    if not step.is_burst:
        return step.sent
    is_evicted = any((it.job.id, it.desired) == (job_id, "evict") for it in step.stopped)
    is_awake, first = is_evicted or step.has_timer_due, step.before
    for before, _, after, evaluates, freed in step.accepted:
        if is_awake and (placed is None or _may_have_asked(first.jobs.get(job_id), placed)):
            return first
        is_awake |= job_id in evaluates
        is_awake |= bool(freed) and job_id in step.before.blocked
        first = before if len(freed) > 1 else after  # each node reports by itself
    return first if is_awake else step.before


def _may_have_asked(job: Job | None, alloc: Alloc) -> bool:
    """Whether this version may have placed it. While there are canaries, older ones run too."""
    group = job.group(alloc.group) if job else None
    return group is not None and (group.update.canary > 0 or not is_destructive(alloc, group))


def last_seen(step: Step, job: Job) -> Cluster | None:
    """The earliest state on which the step's last evaluation of the job may have run. None if the
    step did not have to evaluate it."""
    seen = step.before if job.id in step.scheduled else None
    if seen and not step.is_burst:
        return step.sent
    is_blocked = job.id in step.before.blocked
    may_be_released = step.is_burst and any(
        it.job.id == job.id and it.desired == "evict" for it in step.stopped
    )
    for _, _, after, evaluates, frees in step.accepted:
        freed = [after.nodes[name] for name in frees]
        # One that a burst has released may have been released before this room came.
        may_be_released |= step.is_burst and len(freed) > 1
        waits = is_blocked and (job.id in step.after.blocked or not may_be_released)
        may_be_released |= bool(freed) or job.id in evaluates
        freed = [node for node in freed if node.status == "ready"]
        # A blocked job need wake only for a node that suits whichever group it is blocked for.
        suits = [not any(unsuitable(job, group, node) for group in job.groups) for node in freed]
        # Each node's report may have come last.
        wakes = waits and bool(suits) and (all(suits) if step.is_burst else any(suits))
        if after is step.triggered.get(job.id) or wakes:
            seen = after
    return seen


def has_changed_since(step: Step, node: str, seen: Cluster) -> bool:
    """Even if it changed back, since the evaluation may have run in between."""
    states = [step.before, *(it.after for it in step.accepted)]
    later = [step.sent, *dropwhile(lambda it: it is not seen, states)]
    return any(it.nodes.get(node) != seen.nodes.get(node) for it in later)


def is_overlooked(step: Step, alloc: Alloc) -> bool:
    """Whether this is sysbatch work whose node fell silent with no evaluation of its job since."""
    if alloc.job.type != "sysbatch":
        return False
    seen = last_seen(step, alloc.job)
    if seen is None or seen.nodes[alloc.node].status != step.after.nodes[alloc.node].status:
        return True
    return _may_have_woken_first(step, alloc, seen)


def _may_have_woken_first(step: Step, alloc: Alloc, seen: Cluster) -> bool:
    """A node lets go of its CSI claims before it falls silent. So a blocked job that wakes for them
    may still find the node ready, unless it has stopped something there."""
    releases = (
        it.after is seen and it.event == NodeDown(alloc.node) for it in step.accepted if it.frees
    )
    has_noticed = any((it.job.id, it.node) == (alloc.job.id, alloc.node) for it in step.stopped)
    return alloc.job.id in step.before.blocked and any(releases) and not has_noticed


def may_hide_placements(step: Step) -> bool:
    """Whether a burst may have placed allocations of a job, and then purged them."""
    return step.is_burst and any(
        isinstance(event, StopJob) and event.purge and first_seen(step, event.job) is not after
        for _, event, after, *_ in step.accepted
    )
