"""The kinds of damage. Each lists the ways in which it can be done to a step."""

from collections.abc import Callable, Iterator
from itertools import count
from typing import Any, NamedTuple

from allocheck.checks.rules.step import Step
from allocheck.spec.allocation.feasibility import unsuitable
from allocheck.spec.allocation.resources import fits, offer
from allocheck.spec.model import Alloc, Cluster, Grant, replace, with_allocs
from allocheck.spec.model import events as ev
from allocheck.spec.preemption.priorities import may_evict
from allocheck.spec.reference import scheduler
from allocheck.spec.reference.intake import effective
from allocheck.spec.rollouts.updates import is_destructive


class Damaged(NamedTuple):
    after: Cluster
    job: str | None = None  # whose allocations suffer; None for the step as a whole


Damage = Callable[[Step], Iterator[Damaged]]
KINDS: dict[str, Damage] = {}


def kind(damage: Damage) -> Damage:
    KINDS[damage.__name__.replace("_", " ")] = damage
    return damage


def _with(step: Step, alloc: Alloc, *others: Alloc, **changes: Any) -> Damaged:
    return Damaged(with_allocs(step.after, [*others, replace(alloc, **changes)]), alloc.job.id)


def _without(cluster: Cluster, alloc: Alloc) -> Cluster:
    return replace(cluster, allocs={k: it for k, it in cluster.allocs.items() if k != alloc.id})


def _unplaced(step: Step, alloc: Alloc) -> Cluster:
    """Its victims are spared too, so that no eviction gives the damage away."""
    after = _without(step.after, alloc)
    for victim in (it for it in step.stopped if it.id in alloc.victims and step.earlier(it)):
        after = with_allocs(after, [replace(victim, desired="run", stopped_in=None)])
    return after


def _blocking(cluster: Cluster, job_id: str) -> Cluster:
    return replace(cluster, blocked=cluster.blocked | {job_id})


def _live(step: Step) -> list[Alloc]:
    return [it for it in step.after.allocs.values() if it.live]


def _holders(step: Step, node: str) -> list[Alloc]:
    return [it for it in step.after.allocs_on(node) if it.holds]


def _fresh(step: Step, like: Alloc, **changes: Any) -> Alloc:
    """A new allocation of the same kind, in the step's last commit."""
    new = Alloc("extra", like.job, like.group, like.index, like.node, like.grant)
    deployment = step.after.deployments.get(like.deployment or "")
    member = like.deployment if deployment and deployment.active else None
    return replace(new, placed_in=step.after.commits, deployment=member, **changes)


@kind
def event_ignored(step: Step) -> Iterator[Damaged]:
    if not isinstance(step.event, ev.Together):
        yield Damaged(replace(step.before, forecast=frozenset(), refusals={}, rejected=()))
        return
    for position in range(len(step.events)):
        rest = ev.Together(step.event.events[:position] + step.event.events[position + 1 :])
        sent = effective(step.before, rest)
        after = scheduler.step(step.before, sent)
        # A refusal names its event by position, and a wrong one would give the damage away.
        if not after.rejected or sent == rest:
            moved = [
                replace(it, position=it.position + (it.position >= position))
                for it in after.rejected
            ]
            yield Damaged(replace(after, rejected=tuple(moved)))


@kind
def healthy_allocation_stopped(step: Step) -> Iterator[Damaged]:
    for alloc in (it for it in _live(step) if step.earlier(it)):
        yield _with(step, alloc, desired="stop", stopped_in=step.after.commits, follow_up_at_s=None)


@kind
def healthy_allocation_restarted(step: Step) -> Iterator[Damaged]:
    for alloc in _live(step):
        if step.earlier(alloc) and step.after.nodes[alloc.node].takes_work:
            replacement = _fresh(step, alloc, previous=alloc.id, canary=alloc.canary)
            yield _with(step, alloc, replacement, desired="stop", stopped_in=step.after.commits)


@kind
def placement_dropped(step: Step) -> Iterator[Damaged]:
    for alloc in (it for it in step.placed if it.live and it.previous is None):
        yield Damaged(_unplaced(step, alloc), alloc.job.id)


@kind
def placement_refused(step: Step) -> Iterator[Damaged]:
    """The job is blocked, as if there were no room."""
    for alloc in (it for it in step.placed if it.live and it.previous is None):
        yield Damaged(_blocking(_unplaced(step, alloc), alloc.job.id), alloc.job.id)


@kind
def replacement_dropped(step: Step) -> Iterator[Damaged]:
    """Its predecessor is stopped all the same."""
    for alloc in (it for it in step.placed if it.live and it.previous):
        previous = step.after.allocs[alloc.previous or ""]
        after = with_allocs(_unplaced(step, alloc), [replace(previous, superseded=False)])
        yield Damaged(after, alloc.job.id)


@kind
def replacement_never_tried(step: Step) -> Iterator[Damaged]:
    """An update or a reschedule, whose predecessor stays as it was."""
    for alloc in (it for it in step.placed if it.live and it.previous):
        previous = step.after.allocs[alloc.previous or ""]
        if previous in step.stopped and previous.client != "lost" and previous.migration == "none":
            kept = replace(previous, desired="run", stopped_in=None)
            yield Damaged(with_allocs(_unplaced(step, alloc), [kept]), alloc.job.id)


@kind
def one_victim_too_many(step: Step) -> Iterator[Damaged]:
    for alloc in step.placed:
        for other in _holders(step, alloc.node) if alloc.victims else ():
            if other.live and may_evict(alloc.job, other) and other.placed_in < alloc.placed_in:
                victim = replace(other, desired="evict", stopped_in=alloc.placed_in)
                after, job_id = _with(step, alloc, victim, victims=(*alloc.victims, other.id))
                yield Damaged(_blocking(after, other.job.id), job_id)


@kind
def victim_of_higher_priority(step: Step) -> Iterator[Damaged]:
    for alloc in step.placed:
        victims = [it for it in step.stopped if it.id in alloc.victims]
        spared = [replace(it, desired="run", stopped_in=None) for it in victims]
        holders = [it for it in _holders(step, alloc.node) if it is not alloc]
        for other in holders if victims else ():
            is_higher = all(other.job.priority > it.job.priority for it in victims)
            staying = [it for it in holders if it is not other]
            if (
                other.live
                and is_higher
                and may_evict(alloc.job, other)
                and isinstance(
                    grant := offer(step.after.nodes[alloc.node], alloc.ask, staying), Grant
                )
            ):
                victim = replace(other, desired="evict", stopped_in=alloc.placed_in)
                after, job_id = _with(
                    step, alloc, victim, *spared, victims=(other.id,), grant=grant
                )
                yield Damaged(_blocking(after, other.job.id), job_id)


@kind
def stop_forgotten(step: Step) -> Iterator[Damaged]:
    for alloc in (it for it in step.stopped if it.holds):
        yield _with(step, alloc, desired="run", stopped_in=None)


@kind
def silence_unnoticed(step: Step) -> Iterator[Damaged]:
    """An allocation is not marked lost or unknown, and so is not replaced."""
    for old, new in step.changed:
        if old.live and new.client in ("lost", "unknown") and new.client != old.client:
            replacement = step.replacements.get(old.id)
            after = _unplaced(step, replacement) if replacement else step.after
            yield Damaged(with_allocs(after, [old]), old.job.id)


@kind
def one_placement_too_many(step: Step) -> Iterator[Damaged]:
    for like in (it for it in _live(step) if it.job == step.after.jobs.get(it.job.id)):
        taken = {
            it.index for it in _live(step) if (it.job.id, it.group) == (like.job.id, like.group)
        }
        index = next(it for it in count(like.ask.count) if it not in taken)
        for node in (it for it in step.after.nodes.values() if it.takes_work):
            grant = offer(node, like.ask, _holders(step, node.name))
            if isinstance(grant, Grant) and not unsuitable(like.job, like.ask, node):
                yield _with(step, _fresh(step, like, index=index, node=node.name, grant=grant))


@kind
def node_that_cannot_take_it(step: Step) -> Iterator[Damaged]:
    for alloc in (it for it in step.placed if it.live and not it.victims):
        for node in (it for it in step.after.nodes.values() if it.name != alloc.node):
            live = [it for it in _holders(step, node.name) if it.live]
            grant = offer(node, alloc.ask, live)
            if not (node.takes_work and fits(node, alloc.ask, live)) or unsuitable(
                alloc.job, alloc.ask, node
            ):
                yield _with(
                    step,
                    alloc,
                    node=node.name,
                    grant=grant if isinstance(grant, Grant) else alloc.grant,
                )


@kind
def update_in_place_skipped(step: Step) -> Iterator[Damaged]:
    for old, new in step.updated:
        yield _with(
            step, new, job=old.job, grant=old.grant, deployment=old.deployment, healthy=old.healthy
        )


@kind
def restart_skipped(step: Step) -> Iterator[Damaged]:
    """The predecessor is put on record as the new version."""
    for alloc in step.placed:
        old = step.before.allocs.get(alloc.previous or "")
        if alloc.live and old and old.live and is_destructive(old, alloc.ask):
            kept = replace(old, job=alloc.job, deployment=alloc.deployment, healthy=None)
            yield Damaged(with_allocs(_unplaced(step, alloc), [kept]), alloc.job.id)


@kind
def name_taken_or_out_of_range(step: Step) -> Iterator[Damaged]:
    for alloc in (it for it in step.placed if it.live and not it.canary):
        own = [it for it in _live(step) if (it.job.id, it.group) == (alloc.job.id, alloc.group)]
        taken = {it.index for it in own if not it.canary and it.client != "unknown"}
        beyond = max(alloc.ask.count, *taken) + 1
        for index in sorted({beyond, *(() if alloc.job.per_node else taken)} - {alloc.index}):
            yield _with(step, alloc, index=index)


@kind
def job_not_blocked(step: Step) -> Iterator[Damaged]:
    """Though its evaluation has just failed to place something."""
    for job_id in sorted(step.after.refusals):
        yield Damaged(replace(step.after, blocked=step.after.blocked - {job_id}), job_id)


@kind
def timer_not_set(step: Step) -> Iterator[Damaged]:
    for old, new in step.changed:
        if new.follow_up_at_s not in (None, old.follow_up_at_s):
            yield _with(step, new, follow_up_at_s=None)


@kind
def report_made_up(step: Step) -> Iterator[Damaged]:
    for alloc in _live(step):
        yield _with(step, alloc, client="running" if alloc.client != "running" else "complete")
        yield _with(step, alloc, healthy=not alloc.healthy)


@kind
def record_lost(step: Step) -> Iterator[Damaged]:
    for alloc in (it for it in step.after.allocs.values() if step.earlier(it)):
        yield Damaged(_without(step.after, alloc), alloc.job.id)


@kind
def job_or_node_changed_unasked(step: Step) -> Iterator[Damaged]:
    after = step.after
    for job in after.jobs.values():
        changed = replace(job, priority=job.priority % 100 + 1)
        yield Damaged(replace(after, jobs={**after.jobs, job.id: changed}), job.id)
    for node in after.nodes.values():
        grown = replace(node, disk_mb=node.disk_mb + 1)
        yield Damaged(replace(after, nodes={**after.nodes, node.name: grown}))


@kind
def grant_cut_short(step: Step) -> Iterator[Damaged]:
    for alloc in (it for it in step.placed if it.live):
        first, *rest = alloc.grant.tasks
        tasks = (replace(first, memory_mb=first.memory_mb - 1), *rest)
        yield _with(step, alloc, grant=replace(alloc.grant, tasks=tasks))


@kind
def deployment_not_begun(step: Step) -> Iterator[Damaged]:
    after = step.after
    for new in (it for it in after.deployments.values() if it.active):
        if new.id in step.before.deployments:
            continue
        members = [it for it in after.allocs.values() if it.deployment == new.id]
        if not members and after.jobs[new.job].per_node:  # which then has nothing to roll out
            continue
        rest = {key: it for key, it in after.deployments.items() if key != new.id}
        outside = [replace(it, deployment=None) for it in members]
        yield Damaged(with_allocs(replace(after, deployments=rest), outside), new.job)


@kind
def deployment_stuck(step: Step) -> Iterator[Damaged]:
    """Not a success beside other work, which Nomad puts off and the reference does not."""
    after = step.after
    busy = after.blocked | {it.job.id for it in step.placed}
    for old in step.before.deployments.values():
        new = after.deployments.get(old.id, old)
        if new.status != old.status and not (new.status == "successful" and old.job in busy):
            stuck = {**after.deployments, old.id: replace(new, status=old.status)}
            yield Damaged(replace(after, deployments=stuck), old.job)
