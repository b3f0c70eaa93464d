"""Nothing that runs is stopped without a reason."""

from collections.abc import Iterator

from allocheck.checks.rules.allocs import count_of, names, running_group
from allocheck.checks.rules.base import Breach, Exemption, Verdict, step_rule
from allocheck.checks.rules.exemptions import CHANGED_IN_BURST, TIMER_EARLY
from allocheck.checks.rules.reconnect import returned
from allocheck.checks.rules.step import Step
from allocheck.spec.allocation.feasibility import covers
from allocheck.spec.allocation.slots import fills_slot, is_stale_canary
from allocheck.spec.model import Alloc, Group, Job, replace
from allocheck.spec.model.constants import TIMER_EARLY_S
from allocheck.spec.rescheduling.disconnects import expires_at_s, is_lost
from allocheck.spec.rollouts.updates import is_destructive

EXPIRED_ON_RETURN = Exemption(
    "expired-on-return",
    "The system allocation was past `lost_after` when its node came back.",
    "Source: the node reconciler's `computeForNode` writes off what has expired before it looks "
    "for a reconnect.",
)
PLAN_PARTLY_REFUSED = Exemption(
    "plan-partly-refused",
    "The allocation needed a restart, and its plan raced one that placed another job's work on "
    "another node. Its job does not say `all_at_once`.",
    "Docs, how scheduling works: the leader may reject a part of a plan. Source: "
    "`evaluatePlanPlacements` does so by node, so a stop can stand without its replacement.",
)


def _disrupted(step: Step) -> Iterator[tuple[Alloc, Job, Group]]:
    """The allocations that were stopped while they ran, though their group goes on and nothing
    marked them to migrate."""
    for alloc in step.stopped:
        job = step.after.jobs.get(alloc.job.id)
        group = running_group(job, alloc.group)
        sent = step.sent.allocs.get(alloc.id, alloc) if step.earlier(alloc) else None
        ran = alloc.client != "lost" and (sent is None or sent.holds)
        is_marked = alloc.migration != "none" or (sent and sent.migration != "none")
        if job and group and ran and alloc.desired == "stop" and not is_marked:
            yield alloc, job, group


def updates(step: Step) -> Iterator[tuple[Alloc, Job, Group]]:
    """The allocations that were stopped to make way for a new version."""
    for alloc, job, group in _disrupted(step):
        node = step.after.nodes[alloc.node]
        wanted = node.takes_work and covers(job, node) and alloc.index < group.count
        if alloc.job.version != job.version and (
            wanted if job.per_node else _replacement(step, alloc)
        ):
            yield alloc, job, group


def _replacement(step: Step, alloc: Alloc) -> Alloc | None:
    """A target without deployments need not link an update to what it replaces."""
    namesakes = (it for it in step.placed if it.name == alloc.name and it.job != alloc.job)
    unlinked = next(namesakes, None) if "deployments" not in step.features else None
    replacement = step.replacements.get(alloc.id, unlinked)
    return replacement if replacement and replacement.job != alloc.job else None


@step_rule(
    "disruption.justified",
    "A live allocation is stopped only for a reason: its job or group ends, it is updated, "
    "evicted, migrated, lost, a cancelled canary or the loser of a reconnect, or the count is met "
    "without it.",
    rank=5070,
    evidence="Source: `computeStop` stops only what is beyond the count, and leaves canaries and "
    "unknown allocations out of that sum.",
    exemptions=(EXPIRED_ON_RETURN, PLAN_PARTLY_REFUSED, TIMER_EARLY, CHANGED_IN_BURST),
    severity="critical",
)
def justified(step: Step) -> Iterator[Verdict]:
    yield from _lost_too_soon(step)
    if not step.stopped:
        return
    after, explained = step.after, {alloc.id for alloc, _, _ in updates(step)}
    for original, replacements in returned(step):
        explained |= {it.id for it in (original, *replacements)}  # see reconnect.one-survives
    unexplained = [
        (alloc, job, group)
        for alloc, job, group in _disrupted(step)
        if alloc.id not in explained and not is_stale_canary(alloc, after.deployment_of(job.id))
    ]
    for alloc, job, group in unexplained:
        count = min(count_of(it, group.name) for it in step.versions(job.id))
        if step.has_come_back(alloc.node):
            yield CHANGED_IN_BURST
            continue
        if job.per_node:
            if alloc.index < count and _is_wanted_on_node(step, alloc, job):
                expiry_s = expires_at_s(step.earlier(alloc) or alloc)
                has_expired = expiry_s is not None and expiry_s <= after.now_s
                breach = Breach(f"{alloc.address} runs on", "it was stopped")
                yield EXPIRED_ON_RETURN if has_expired else breach
            continue
        others = _others(step, alloc, job, {it.id for it, _, _ in unexplained})
        is_surplus = len(others) >= count and not alloc.canary and not _was_unknown(step, alloc)
        if alloc.id in step.replacements or (count and not is_surplus):
            siblings = [each for each in after.allocs_of(job.id) if each.group == group.name]
            breach = Breach(
                f"{alloc.address} runs on: {job.id}.{group.name} has count {group.count}",
                f"it was stopped, leaving {names(it for it in siblings if it.live) or 'nothing'}",
            )
            yield PLAN_PARTLY_REFUSED if _may_have_lost_race(step, alloc, job, group) else breach


def _may_have_lost_race(step: Step, alloc: Alloc, job: Job, group: Group) -> bool:
    """Whether this was an update, whose replacement's room another job may have taken first."""
    if not step.is_racing or job.all_at_once or alloc.id in step.replacements:
        return False
    return is_destructive(alloc, group) and any(
        it.job.id != job.id and it.node != alloc.node and it.placed_in < (alloc.stopped_in or 0)
        for it in step.placed
    )


def _was_unknown(step: Step, alloc: Alloc) -> bool:
    """Whether it was unknown when it was stopped. In a burst, its node may have fallen silent only
    afterwards."""
    then = (step.earlier(alloc) or alloc) if step.is_burst else alloc
    return then.client == alloc.client == "unknown"


def _is_wanted_on_node(step: Step, alloc: Alloc, job: Job) -> bool:
    states, versions = step.states(alloc.node), step.versions(job.id)
    if not all(it and covers(it, node) for it in versions for node in states):
        return False
    stops_anywhere = step.after.release.stops_outdated_on_ineligible
    may_update = any(
        it.takes_work or (it.status == "ready" and stops_anywhere and not it.drain) for it in states
    )
    return alloc.job.version == job.version or not may_update


def _others(step: Step, alloc: Alloc, job: Job, unexplained: set[str]) -> list[Alloc]:
    """Those that the group could count on when this one was stopped. What left in the same step
    for a reason of its own is among them, or else its replacement is."""
    found = []
    for it in step.after.allocs_of(job.id):
        if it.group != alloc.group or it.canary:
            continue
        old, stopped_in = step.earlier(it), alloc.stopped_in or 0
        if it.id in unexplained and (it.stopped_in or 0) <= stopped_in:
            continue
        if old is None:
            is_replacement = it.previous is not None and it.previous not in unexplained
            counts = is_replacement or it.placed_in < stopped_in
        else:
            # A burst's events may have come after the plan, and a single event came before it.
            then = old if step.is_burst else step.sent.allocs[it.id]
            is_back = (old.client, step.sent.allocs.get(it.id, it).client) == ("unknown", "running")
            is_silent = not step.is_burst and step.after.nodes[it.node].status != "ready"
            then = replace(then, superseded=False, client="running") if is_back else then
            versions = filter(None, step.versions(job.id))
            counts = (
                any(fills_slot(then, each) for each in versions)
                and then.client not in ("failed", "unknown")
                and not (is_silent and then.holds)
            )
        if counts and it.id not in step.replacements:
            found.append(it)
    return found


def _lost_too_soon(step: Step) -> Iterator[Verdict]:
    for old, new in step.changed:
        is_awaited = old.live and old.client != "pending" and old.ask.disconnect.lost_after_s
        if new.client != "lost" or not is_awaited:
            continue
        now_s = step.after.now_s
        states = [step.before.nodes[old.node], *step.states(old.node)]
        # A new version may have changed the policy, and a stop ends the wait.
        is_over = min(count_of(it, old.group) for it in step.versions(old.job.id)) == 0
        is_changed = new.ask.disconnect != old.ask.disconnect
        if is_over or is_changed or any(is_lost(old, it, now_s) for it in states):
            continue
        if any(is_lost(old, it, now_s + TIMER_EARLY_S) for it in states):
            yield TIMER_EARLY
        else:
            expected = f"{old.address} is waited for, for {old.ask.disconnect.lost_after_s} s"
            yield Breach(expected, "it is lost")
