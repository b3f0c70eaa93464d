"""A step, and the facts about it that rules share. Each is worked out once, when asked for."""

from collections.abc import Callable, Iterable, Iterator, Set
from dataclasses import dataclass
from itertools import pairwise
from operator import attrgetter
from typing import Any, NamedTuple, TypeVar

from allocheck.checks.rules.allocs import grouped
from allocheck.checks.rules.caching import cached_property
from allocheck.spec.intake import effect, why_no_op
from allocheck.spec.model import Alloc, Cluster, Deployment, Effect, Job, Node, replace
from allocheck.spec.model.constants import TIMER_EARLY_S, TIMER_LATE_S
from allocheck.spec.model.events import (
    ClientEvent,
    DryRun,
    Event,
    GarbageCollect,
    Launch,
    NodeUp,
    StopJob,
    Together,
)
from allocheck.spec.model.records import changed_keys
from allocheck.spec.rescheduling.alloc_events import reported
from allocheck.spec.rescheduling.backoff import timers_by
from allocheck.target import ALL_FEATURES, Feature

# A target that claims none of these may rank nodes and victims in a way of its own.
RANKING_FEATURES: frozenset[Feature] = frozenset({"affinity", "spread", "algorithms"})
# Under these it matters whether an allocation has started, and when it has ended.
_CLIENT_FEATURES: frozenset[Feature] = frozenset({"deployments", "drains", "disconnects"})
_T = TypeVar("_T")


class Accepted(NamedTuple):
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
    # If the clusters are only a part of the real ones (see checks/focus): the jobs of which it has
    # nothing but the allocations that share its nodes.
    neighbours: frozenset[str] | None = None

    @property
    def own_allocs(self) -> Iterator[Alloc]:
        """Those after the step that can be judged by their jobs."""
        others = self.neighbours or ()
        return (it for it in self.after.allocs.values() if it.job.id not in others)

    @property
    def ranks_like_nomad(self) -> bool:
        return not self.features.isdisjoint(RANKING_FEATURES)

    @property
    def has_clients(self) -> bool:
        return not self.features.isdisjoint(_CLIENT_FEATURES)

    @cached_property
    def has_deployments(self) -> bool:
        return bool(self.before.deployments or self.after.deployments)

    @cached_property
    def has_metrics(self) -> bool:
        return bool(self.after.metrics)

    @cached_property
    def has_incidents(self) -> bool:
        return bool(self.after.incidents)

    @cached_property
    def is_dry_run(self) -> bool:
        return isinstance(self.event, DryRun)

    @cached_property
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
    def accepted(self) -> list[Accepted]:
        """The events that the target took, in order."""
        rejected = {each.position for each in self.after.rejected}
        cluster = self.before
        accepted: list[Accepted] = []
        for position, event in enumerate(self.events):
            # Only a rejection can leave a later event of a burst without its subject.
            if position not in rejected and not (rejected and why_no_op(cluster, event)):
                accepted.append(Accepted(cluster, event, *_effect(cluster, event, accepted)))
                cluster = accepted[-1].after
        return accepted

    @cached_property
    def sent(self) -> Cluster:
        """The cluster with the events recorded and nothing scheduled. The rules trust this, not
        the target."""
        return self.accepted[-1].after if self.accepted else self.before

    @cached_property
    def snapshots(self) -> list[Cluster]:
        """The clusters whose jobs and nodes a scheduler may have acted on in this step."""
        earlier = [each.before for each in self.accepted] if self.is_burst else []
        return [*earlier, self.after]

    def versions(self, job_id: str) -> list[Job | None]:
        """The versions of a job that the snapshots held. None stands for no such job."""
        # A target numbers versions in its own way, so the last is taken from the target.
        found = [it.jobs.get(job_id) for it in (*self.snapshots[:-1], self.sent)]
        earlier = [old for old, new in pairwise(found) if old is not new]
        return [*earlier, self.after.jobs.get(job_id)]

    def has_changed_job(self, job_id: str) -> bool:
        """Whether a burst changed the job, so that a plan may have seen either version."""
        return len(self.versions(job_id)) > 1

    def states(self, node: str) -> list[Node]:
        """The states of a node that the snapshots held."""
        return [it.nodes[node] for it in self.snapshots if node in it.nodes]

    @cached_property
    def purged(self) -> set[str]:
        """The jobs that were purged or collected."""
        events = (each.event for each in self.accepted)
        return {it.job for it in events if isinstance(it, StopJob) and it.purge} | self.collected

    @cached_property
    def collected(self) -> set[str]:
        """The jobs that garbage collection took, or took the last allocations of."""
        if GarbageCollect() not in self.events:
            return set()
        known = self.sent.jobs.keys() | {it.job.id for it in self.sent.allocs.values()}
        return known - self.after.jobs.keys()

    @cached_property
    def placed(self) -> list[Alloc]:
        return [it for it in self._written if not _is_among(it, self.before)]

    @cached_property
    def _written(self) -> list[Alloc]:
        allocs = self.after.allocs
        return [allocs[it] for it in changed_keys(self.before.allocs, allocs) if it in allocs]

    @cached_property
    def changed(self) -> list[tuple[Alloc, Alloc]]:
        """Each older allocation that differs, as it was and as it is."""
        return [(old, new) for new in self._written if (old := self.earlier(new))]

    @cached_property
    def updated(self) -> list[tuple[Alloc, Alloc]]:
        """Live allocations that took a new version in place."""
        return [(a, b) for a, b in self.changed if b.live and a.job.version != b.job.version]

    @cached_property
    def placed_or_updated(self) -> list[Alloc]:
        return self.placed + [new for _, new in self.updated]

    @cached_property
    def stopped(self) -> list[Alloc]:
        """Allocations that were told to stop, or evicted."""
        older = [new for old, new in self.changed if old.desired == "run"]
        return [alloc for alloc in older + self.placed if alloc.desired != "run"]

    @cached_property
    def replacements(self) -> dict[str, Alloc]:
        """The step's replacements, by the ID of what they replace."""
        return {alloc.previous: alloc for alloc in self.placed if alloc.previous}

    @cached_property
    def triggered(self) -> dict[str, Cluster]:
        """The jobs that an event obliged the scheduler to look at, and how things stood then."""
        return {job_id: each.after for each in self.accepted for job_id in each.evaluates}

    @cached_property
    def evaluated(self) -> set[str]:
        """The jobs that had to be evaluated: for an event, an eviction, a drain, or the failure
        of a deployment."""
        evicted = {alloc.job.id for alloc in self.stopped if alloc.desired == "evict"}
        marked = {
            new.job.id for old, new in self.changed if old.migration == "none" != new.migration
        }
        watched = {
            old.job
            for old in self.before.deployments.values()
            if old.status != self.after.deployments.get(old.id, old).status == "failed"
        }
        return self.triggered.keys() | evicted | marked | watched

    @cached_property
    def scheduled(self) -> set[str]:
        """The jobs that had to be evaluated, and those for which a plan was evidently made."""
        return self.evaluated | {it.job.id for it in (*self.placed_or_updated, *self.stopped)}

    @cached_property
    def jobs_with_timers(self) -> set[str]:
        """The jobs whose timers are in question: those that were scheduled, or have lost one."""
        lost = (new for old, new in self.changed if old.follow_up_at_s != new.follow_up_at_s)
        return self.scheduled | {alloc.job.id for alloc in lost}

    @cached_property
    def freed(self) -> set[str]:
        """The nodes that an event may have given more to offer."""
        return {name for each in self.accepted for name in each.frees}

    @cached_property
    def has_timer_due(self) -> bool:
        """Whether a timer or a deadline may have acted, besides the event."""
        before, soon_s = self.before, self.after.now_s + TIMER_EARLY_S
        active = (each for each in before.deployments.values() if each.active)
        times = [rollout.deadline_at_s for each in active for rollout in each.groups.values()]
        times += [node.drain.deadline_at_s for node in before.nodes.values() if node.drain]
        is_due = any(it is not None and before.now_s - TIMER_LATE_S <= it <= soon_s for it in times)
        return is_due or bool(timers_by(before, soon_s))

    @cached_property
    def cache(self) -> dict[object, list[Any]]:
        """For `once_a_step`."""
        return {}

    @cached_property
    def live_by_node(self) -> dict[str, list[Alloc]]:
        return grouped((it for it in self.after.allocs.values() if it.live), attrgetter("node"))

    def deployments_turned(self, status: str) -> Iterator[tuple[Deployment, Deployment]]:
        """Each deployment that took this status in the step, as it was and as it is."""
        for new in self.after.deployments.values():
            old = self.before.deployments.get(new.id)
            if new.status == status and (old is None or old.status != status):
                yield old or new, new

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

    def previous(self, alloc: Alloc) -> Alloc | None:
        """The allocation that it replaces, as that is after the step."""
        return self.after.allocs.get(alloc.previous or "")

    def stopped_of(self, job_id: str, group: str) -> list[Alloc]:
        return [it for it in self.stopped if it.job.id == job_id and it.group == group]

    def has_come_back(self, node: str) -> bool:
        """Whether a burst brought the node back. Its client's report may then hide that an
        allocation was marked lost in between."""
        return self.is_burst and NodeUp(node) in self.events

    def was_silent(self, node: str) -> bool:
        """Whether the node was down or disconnected at some time in the step."""
        states = [self.before.nodes.get(node), *self.states(node)]
        return any(it and it.status != "ready" for it in states)


def once_a_step(find: Callable[[Step, str], Iterable[_T]]) -> Callable[[Step, str], list[_T]]:
    """Keeps what a function finds about a job in a step, for the next rule that asks."""

    def cached(step: Step, job_id: str) -> list[_T]:
        if (key := (find, job_id)) not in step.cache:
            step.cache[key] = list(find(step, job_id))
        return step.cache[key]

    return cached


def _effect(cluster: Cluster, event: Event, earlier: list[Accepted]) -> Effect:
    """A child that awaits its evaluation is not dead, which matters to the next launch."""
    if not isinstance(event, Launch):
        return effect(cluster, event)
    queue = tuple(job_id for it in earlier for job_id in it.evaluates)
    found = effect(replace(cluster, queue=queue), event)
    return found._replace(cluster=replace(found.cluster, queue=()))


def _is_among(alloc: Alloc, cluster: Cluster) -> bool:
    """Within a burst, a purge can free an ID for a new allocation."""
    return alloc.id in cluster.allocs and cluster.allocs[alloc.id].placed_in == alloc.placed_in
