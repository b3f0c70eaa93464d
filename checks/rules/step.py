"""A step, and what the rules read off it."""

from collections.abc import Set
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

from allocheck.spec.intake import effect, why_no_op
from allocheck.spec.model import Alloc, Cluster, Job, Node
from allocheck.spec.model.constants import TIMER_EARLY_S, TIMER_LATE_S
from allocheck.spec.model.events import ClientEvent, Event, NodeUp, StopJob, Together
from allocheck.spec.rescheduling.alloc_events import reported
from allocheck.spec.rescheduling.backoff import timers_by
from allocheck.spec.rollouts.updates import is_destructive
from allocheck.target import ALL_FEATURES, Feature


class Arrival(NamedTuple):
    """One event, with the cluster on either side of it as if nothing were scheduled meanwhile."""

    before: Cluster
    event: Event
    after: Cluster
    evaluates: Set[str]  # the jobs that it obliges the scheduler to look at
    frees: Set[str]  # the nodes that may have more to offer


@dataclass(frozen=True)
class Step:
    """An event, with the cluster at rest before and after it."""

    before: Cluster
    event: Event
    after: Cluster
    reference: Cluster | None = None  # what the reference made of it, where the two must agree
    features: frozenset[Feature] = ALL_FEATURES  # those that the target claims

    @property
    def events(self) -> tuple[Event, ...]:
        return self.event.events if isinstance(self.event, Together) else (self.event,)

    @cached_property
    def is_burst(self) -> bool:
        """Whether plans may have come between the step's parts. On a real server, each node's
        report is a part of its own."""
        if self.after.concurrent and isinstance(self.event, ClientEvent):
            return len({it.node for it in reported(self.before, self.event)}) > 1
        return isinstance(self.event, Together)

    @property
    def is_racing(self) -> bool:
        """Whether a plan may have been made on a snapshot that was out of date by its commit."""
        return self.is_burst or self.after.concurrent

    @cached_property
    def arrivals(self) -> list[Arrival]:
        """The events that the target took, in order."""
        rejected = {each.position for each in self.after.rejected}
        cluster, arrivals = self.before, []
        for position, event in enumerate(self.events):
            # Only a rejection can leave a later event of a burst without its subject.
            if position not in rejected and not (rejected and why_no_op(cluster, event)):
                arrivals.append(Arrival(cluster, event, *effect(cluster, event)))
                cluster = arrivals[-1].after
        return arrivals

    @cached_property
    def sent(self) -> Cluster:
        """What the events alone make of the cluster. The rules trust this, not the target."""
        return self.arrivals[-1].after if self.arrivals else self.before

    @cached_property
    def stages(self) -> list[Cluster]:
        """The jobs and nodes that a scheduler may have acted on in this step."""
        earlier = [each.before for each in self.arrivals] if self.is_burst else []
        return [*earlier, self.after]

    def versions(self, job_id: str) -> list[Job | None]:
        """Of a job, through the stages. None is for a job that is not there."""
        # A target numbers versions in its own way, so the last is taken from the target.
        found = [it.jobs.get(job_id) for it in (*self.stages[:-1], self.sent)]
        earlier = [old for old, new in pairwise(found) if old is not new]
        return [*earlier, self.after.jobs.get(job_id)]

    def states(self, node: str) -> list[Node]:
        """Of a node, through the stages."""
        return [it.nodes[node] for it in self.stages if node in it.nodes]

    @cached_property
    def purged(self) -> set[str]:
        events = (each.event for each in self.arrivals)
        return {it.job for it in events if isinstance(it, StopJob) and it.purge}

    @cached_property
    def may_hide_placements(self) -> bool:
        """Whether a burst may have placed allocations of a job, and then purged them."""
        purges = [it for it in self.arrivals if isinstance(it.event, StopJob) and it.event.purge]
        return self.is_burst and any(
            isinstance(it.event, StopJob) and self.first_seen(it.event.job) is not it.after
            for it in purges
        )

    def first_seen(self, job_id: str, placed: Alloc | None = None) -> Cluster:
        """The least that had been sent when the step first evaluated the job, or else made the
        plan that placed this allocation."""
        if not self.is_burst:
            return self.sent
        is_evicted = any((it.job.id, it.desired) == (job_id, "evict") for it in self.stopped)
        is_awake, first = is_evicted or not self.unhurried, self.before
        for before, _, after, evaluates, freed in self.arrivals:
            if is_awake and (placed is None or _may_have_asked(first.jobs.get(job_id), placed)):
                return first
            is_awake |= job_id in evaluates
            is_awake |= bool(freed) and job_id in self.before.blocked
            first = before if len(freed) > 1 else after  # each node reports by itself
        return first if is_awake else self.before

    @cached_property
    def placed(self) -> list[Alloc]:
        return [it for it in self.after.allocs.values() if not _is_among(it, self.before)]

    @cached_property
    def changed(self) -> list[tuple[Alloc, Alloc]]:
        """Each older allocation that differs, as it was and as it is."""
        pairs = ((old, self.after.allocs.get(old.id, old)) for old in self.before.allocs.values())
        return [
            (old, new)
            for old, new in pairs
            if old is not new and old != new and _is_among(new, self.before)
        ]

    @cached_property
    def updated(self) -> list[tuple[Alloc, Alloc]]:
        """Live allocations that took a new version in place."""
        return [(a, b) for a, b in self.changed if b.live and a.job.version != b.job.version]

    @cached_property
    def stopped(self) -> list[Alloc]:
        """Allocations that were told to stop, or evicted."""
        older = [new for old, new in self.changed if old.desired == "run"]
        return [alloc for alloc in older + self.placed if alloc.desired != "run"]

    @cached_property
    def heirs(self) -> dict[str, Alloc]:
        """The step's replacements, by the ID of what they replace."""
        return {alloc.previous: alloc for alloc in self.placed if alloc.previous}

    @cached_property
    def obliged(self) -> dict[str, Cluster]:
        """The jobs that an event obliged the scheduler to look at, and how things stood then."""
        return {job_id: each.after for each in self.arrivals for job_id in each.evaluates}

    @cached_property
    def evaluated(self) -> set[str]:
        """Those, and the jobs that an eviction, a drain or a deployment's failure called for."""
        evicted = {alloc.job.id for alloc in self.stopped if alloc.desired == "evict"}
        marked = {
            new.job.id for old, new in self.changed if old.migration == "none" != new.migration
        }
        watched = {
            old.job
            for old in self.before.deployments.values()
            if old.status != self.after.deployments.get(old.id, old).status == "failed"
        }
        return self.obliged.keys() | evicted | marked | watched

    @cached_property
    def scheduled(self) -> set[str]:
        """Those, and the jobs that it evidently looked at, for whatever reason."""
        planned = (*self.placed, *self.stopped, *(new for _, new in self.updated))
        return self.evaluated | {alloc.job.id for alloc in planned}

    @cached_property
    def timed(self) -> set[str]:
        """The jobs whose timers are in question: those that were scheduled, or have lost one."""
        lost = (new for old, new in self.changed if old.follow_up_at_s != new.follow_up_at_s)
        return self.scheduled | {alloc.job.id for alloc in lost}

    @cached_property
    def freed(self) -> set[str]:
        return {name for each in self.arrivals for name in each.frees}

    @cached_property
    def unhurried(self) -> bool:
        """Whether nothing but the event can have acted: no deadline or timer."""
        before, soon_s = self.before, self.after.now_s + TIMER_EARLY_S
        active = (each for each in before.deployments.values() if each.active)
        times = [rollout.deadline_at_s for each in active for rollout in each.groups.values()]
        times += [node.drain.deadline_at_s for node in before.nodes.values() if node.drain]
        is_due = any(it is not None and before.now_s - TIMER_LATE_S <= it <= soon_s for it in times)
        return not (is_due or timers_by(before, soon_s))

    @cached_property
    def notes(self) -> dict[object, Any]:
        """What one rule has worked out, kept for the next."""
        return {}

    def live_in(self, commit: int) -> list[Alloc]:
        """The allocations that were live just after one of this step's commits."""
        return [
            alloc
            for alloc in self.after.allocs.values()
            if alloc.holds
            and alloc.placed_in <= commit
            and (alloc.stopped_in is None or alloc.stopped_in > commit)
        ]

    def earlier(self, alloc: Alloc) -> Alloc | None:
        """The allocation as it was before the step. None if the step placed it."""
        return self.before.allocs[alloc.id] if _is_among(alloc, self.before) else None

    def has_come_back(self, node: str) -> bool:
        """In a burst. Then a client's report may hide that its allocation was written off."""
        return self.is_burst and NodeUp(node) in self.events

    def was_silent(self, node: str) -> bool:
        """Whether the node was down or disconnected at some time in the step."""
        states = [self.before.nodes.get(node), *self.states(node)]
        return any(it and it.status != "ready" for it in states)


def _may_have_asked(job: Job | None, alloc: Alloc) -> bool:
    """Whether this version may have placed it. Canaries have older versions placed too."""
    group = job.group(alloc.group) if job else None
    return group is not None and (group.update.canary > 0 or not is_destructive(alloc, group))


def _is_among(alloc: Alloc, cluster: Cluster) -> bool:
    """Within a burst, a purge can free an ID for a new allocation."""
    return alloc.id in cluster.allocs and cluster.allocs[alloc.id].placed_in == alloc.placed_in
