"""Nothing that runs is stopped without a reason, or faster than its job allows."""

from collections import Counter
from collections.abc import Iterator

from allocheck.checks.rules.base import Breach, Step, names, scheduler_of, step_rule
from allocheck.checks.rules.causes import complication, group_history
from allocheck.checks.rules.missing import openings_among
from allocheck.spec import events as ev
from allocheck.spec.cluster import Alloc
from allocheck.spec.constants import TIMER_SLACK_S
from allocheck.spec.devices import asks_of
from allocheck.spec.feasibility import covers
from allocheck.spec.jobs import Group, Job
from allocheck.spec.reconciler import Slot, fills_slot, is_stale_canary
from allocheck.spec.records import replace
from allocheck.spec.rollouts import deploys
from allocheck.spec.updates import is_destructive


def _disrupted(step: Step) -> Iterator[tuple[Alloc, Job, Group]]:
    """What was told to stop while it ran, though its group goes on and nothing marked it."""
    for alloc in step.stopped:
        job = step.after.jobs.get(alloc.job.id)
        group = job.group(alloc.group) if job and not job.stopped else None
        if job and group and alloc.holds and (alloc.desired, alloc.migration) == ("stop", "none"):
            yield alloc, job, group


def updates(step: Step) -> Iterator[tuple[Alloc, Job, Group]]:
    """Those of them that made way for a new version."""
    replaced = {alloc.previous for alloc in step.placed}
    for alloc, job, group in _disrupted(step):
        node = step.after.nodes[alloc.node]
        wanted = node.takes_work and covers(job, node) and alloc.index < group.count
        if alloc.job.version != job.version and (wanted if job.per_node else alloc.id in replaced):
            yield alloc, job, group


@step_rule(
    "disruption.justified",
    "A live allocation is stopped only for a reason: its job or group ends, it is updated, "
    "evicted, migrated, a cancelled canary or the loser of a reconnect, or the count is met "
    "without it.",
)
def justified(step: Step) -> Iterator[Breach]:
    after, updated = step.after, {alloc.id for alloc, _, _ in updates(step)}
    for alloc, job, group in _disrupted(step):
        siblings = [each for each in after.allocs_of(job.id) if each.group == group.name]
        if alloc.id in updated or is_stale_canary(alloc, after.deployment_of(job.id)):
            continue
        earlier = (step.before.allocs.get(each.id, each) for each in siblings)
        if any(each.live and each.client == "unknown" for each in earlier):
            continue  # see reconnect.py
        if job.per_node:
            wanted = alloc.index < group.count and covers(job, after.nodes[alloc.node])
            if wanted and alloc.job.version == job.version:
                yield Breach(f"{alloc.address} runs on", "it was stopped", ("system",))
            continue
        # What else left in the same step, for reasons of its own, may have been counted on.
        left = {it.id for it in step.stopped if it.client != "failed"}
        left -= {it.id for it, _, _ in _disrupted(step)} - updated
        staying = [
            each
            for each in siblings
            if each.id in left or (fills_slot(each, job) and each.client != "failed")
        ]
        if len(staying) < group.count:
            has_failed = any((it.desired, it.client) == ("run", "failed") for it in siblings)
            has_failed |= any(it.attempts for it in step.placed if it in siblings)
            yield Breach(
                f"{alloc.address} runs on: {job.id}.{group.name} has count {group.count}",
                f"it was stopped, leaving {names(it for it in siblings if it.live) or 'nothing'}",
                (
                    "failed-kept"
                    if has_failed
                    else group_history(after, job.id, group.name) or "plain",
                ),
            )


@step_rule(
    "disruption.in-place",
    "A change that needs no restart replaces no allocation whose node still suits it.",
)
def in_place(step: Step) -> Iterator[Breach]:
    after = step.after
    for new in (it for it in step.placed if not it.attempts and not it.job.per_node):
        old = after.allocs.get(new.previous or "")
        outdated = old is not None and old.client == "failed" and old.job.version != new.job.version
        if old and outdated and not is_destructive(old, new.ask):
            expected = f"{old.address} has failed, and is left to its reschedule policy"
            yield Breach(expected, "an update replaced it", (_changed(old, new.job, new.ask),))
    for alloc, job, group in updates(step):
        # A node that comes back is not ready at once, and takes no update meanwhile.
        was_silent = (
            alloc.was_unknown
            or step.before.nodes.get(alloc.node, after.nodes[alloc.node]).status != "ready"
        )
        if is_destructive(alloc, group) or was_silent:
            continue
        # The trial may have counted anything that held a grant at some time in the step.
        earlier = [it for it in step.before.allocs.values() if it.holds and it.id != alloc.id]
        later = [it for it in step.placed if it.previous != alloc.id]
        holders = [*earlier, *later, *(new for _, new in step.updated)]
        slot = Slot(group, alloc.index, node=alloc.node)
        for opening in openings_among(after, job, slot, holders):
            beside = replace(opening, holders=[*opening.holders, alloc])
            if opening.has_room and complication(after, beside) == "plain":
                yield Breach(
                    f"{alloc.address} takes the new version in place",
                    "it was stopped",
                    (_changed(alloc, job, group),),
                )


def _changed(alloc: Alloc, job: Job, group: Group) -> str:
    """A cause tag."""
    old, new = (
        (it.affinities, it.spreads, each.affinities, each.spreads)
        for it, each in ((alloc.job, alloc.ask), (job, group))
    )
    if old != new:
        return "preferences"
    if len({ask.name for ask in asks_of(group)}) < len(asks_of(group)):
        return "one-device-twice"
    if alloc.ask.ports != group.ports:
        return "ports"
    return "wildcard" if any("*" in each for each in job.datacenters) else scheduler_of(alloc)


@step_rule(
    "disruption.max-parallel",
    "A rolling update replaces no more than `max_parallel` allocations until they are healthy, and "
    "none while its deployment is paused or failed, or its canaries await promotion.",
)
def max_parallel(step: Step) -> Iterator[Breach]:
    after = step.after
    plans = Counter((job.id, group, it.stopped_in) for it, job, group in updates(step))
    for (job_id, group, commit), count in plans.items():
        job, deployment = after.jobs[job_id], after.deployment_of(job_id)
        if not deploys(after, job, group):
            continue
        most, why = group.update.max_parallel, "budget"
        if deployment:
            rollout, old = (
                deployment.groups.get(group.name),
                step.before.deployments.get(deployment.id),
            )
            most -= sum(
                (it.deployment, it.group, it.live) == (deployment.id, group.name, True)
                and not after.allocs.get(it.id, it).healthy
                and after.allocs.get(it.id, it).live
                for it in step.before.allocs.values()
            )
            if old and old.status == deployment.status != "running":
                most, why = 0, "halted"
            elif rollout and rollout.canarying:
                most, why = rollout.canaries if job.per_node else 0, "canaries"
        if count > max(0, most):
            stopped = (it for it, _, of in updates(step) if of is group and it.stopped_in == commit)
            state = f" in a deployment that is {deployment.status}" if deployment else ""
            yield Breach(
                f"at most {max(0, most)} of {job_id}.{group.name} may be replaced now{state}",
                f"{count} were: {names(stopped)}",
                ("system" if job.per_node else "service", why),
            )


@step_rule(
    "disruption.drain",
    "Only an operator or a drain marks an allocation to migrate. Before its deadline a drain "
    "keeps to `migrate.max_parallel`, leaves batch work alone, and takes system jobs last.",
)
def drain(step: Step) -> Iterator[Breach]:
    event, after = step.event, step.after
    marked = [
        new for old, new in step.changed if old.live and old.migration == "none" != new.migration
    ]
    for alloc in marked if not isinstance(event, ev.StopAlloc) else ():
        terms = step.before.nodes[alloc.node].drain
        deadline_s = terms.deadline_at_s if terms else None
        if isinstance(event, ev.Drain) and event.node == alloc.node:
            deadline_s = None if event.deadline_s is None else step.before.now_s + event.deadline_s
        elif terms is None:
            yield Breach(f"{alloc.address} stays", "it is marked to migrate", ("no-drain",))
        if deadline_s is not None and deadline_s <= after.now_s + TIMER_SLACK_S:
            continue
        if reason := _why_too_early(step, alloc, marked):
            expected = f"{alloc.address} stays for now: {reason}"
            yield Breach(expected, "it is marked to migrate", (alloc.job.type,))


def _why_too_early(step: Step, alloc: Alloc, marked: list[Alloc]) -> str | None:
    after = step.after
    if alloc.job.type == "system":
        others = [it for it in after.allocs_on(alloc.node) if it.holds and it.job.type != "system"]
        return f"{names(others)} must end first" if others else None
    if alloc.job.type != "service":
        return "its work runs until the deadline"
    job = after.jobs.get(alloc.job.id)
    group = job.group(alloc.group) if job else None
    if group is None or not alloc.holds:
        return None
    settled = [
        after.allocs.get(it.id, it)
        for it in step.before.allocs_of(alloc.job.id)
        if it.group == group.name and it.live and it.migration == "none"
    ]
    judged = [
        each
        for each in settled
        if each.healthy is not None or each.job != step.before.allocs[each.id].job
    ]
    spare = len(judged) - group.count + group.migrate_parallel
    if spare >= max(1, sum(each in marked and each.healthy is not None for each in settled)):
        return None
    return (
        f"{len(judged)} of {group.count} had a verdict; {group.migrate_parallel} may move at once"
    )
