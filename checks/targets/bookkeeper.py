"""An `Adapter` as a target. It says only what runs where, so the cluster's records are kept here.

The records add no opinion. An instance that appears is a new allocation, one that disappears has
stopped, and a job that is short is waiting. The rules then judge those as they judge any other.
"""

from collections.abc import Callable
from itertools import chain, count

from allocheck.adapter import Adapter
from allocheck.checks.targets.loading import calling
from allocheck.checks.targets.plain_calls import Placement, PlainCalls
from allocheck.checks.targets.plain_values import of_job, of_node
from allocheck.codec import event_name
from allocheck.errors import InputError
from allocheck.spec.intake import recorded
from allocheck.spec.model import (
    Alloc,
    Cluster,
    Grant,
    HostNetwork,
    Job,
    PortGrant,
    TaskGrant,
    alloc_id,
    replace,
    with_allocs,
)
from allocheck.spec.model import events as ev
from allocheck.spec.rescheduling.alloc_events import reported
from allocheck.target import Target


class Bookkeeper(Target):
    def __init__(self, factory: Callable[[], Adapter], first: Adapter) -> None:
        self._factory, self._calls = factory, PlainCalls(first)
        self.features, self.deterministic = self._calls.features, first.deterministic
        self._is_open, self._is_unused = True, True
        self._answer: tuple[str, ...] = ()

    @property
    def inner(self) -> Adapter:
        return self._calls.adapter

    def reset(self) -> Cluster:
        if not self._is_unused:
            self.close()
            with calling("factory"):
                self._calls, self._is_open = PlainCalls(self._factory()), True
        self._is_unused, self._cluster = False, Cluster()
        self._jobs: dict[str, Job] = {}  # purged ones too
        self._placements: dict[str, Placement] = {}  # by the allocation's ID
        # Finished before their job was scaled down. A scheduler may have forgotten these, or not.
        self._forgettable: set[str] = set()
        return self._cluster

    def close(self) -> None:
        was_open, self._is_open, self._is_unused = self._is_open, False, False
        if was_open:
            with calling("close"):
                self.inner.close()

    def account(self) -> tuple[str, ...]:
        """A report's steps are in Nomad's words, and leave out the usual sizes."""
        return "After these calls:", *(f"  {it}" for it in self._calls.made), *self._answer

    def apply(self, event: ev.Event) -> Cluster:
        self._answer = ()
        cluster = self._tell(self._cluster, event)
        self._jobs |= cluster.jobs
        listed = self._calls.placements(self._jobs, cluster.nodes)
        self._answer = (f"placements() gave {list(map(tuple, listed))}",)
        cluster = replace(cluster, commits=cluster.commits + 1)
        for alloc in [it for it in cluster.allocs.values() if it.live]:
            if self._placements[alloc.id] in listed:
                listed.remove(self._placements[alloc.id])
            else:
                is_lost = cluster.nodes[alloc.node].status != "ready"
                gone = replace(alloc, client="lost" if is_lost else "complete")
                cluster = _stopping(cluster, [gone])
        for placement in listed:
            cluster = self._placing(cluster, placement)
        short = (it.id for it in cluster.jobs.values() if _lacks(cluster, it))
        self._cluster = replace(cluster, blocked=frozenset(short))
        return self._cluster

    def _tell(self, before: Cluster, event: ev.Event) -> Cluster:
        """Gives the cluster with the event recorded."""
        call, cluster = self._calls.call, recorded(before, event)
        match event:
            case ev.AddNode() | ev.NodeUp():
                node = event.node if isinstance(event, ev.AddNode) else cluster.nodes[event.node]
                arguments, options = of_node(node)
                call("add_node", *arguments, **options)
            case ev.NodeDown():
                call("remove_node", event.node)
            case ev.RunJob(job, None) if job.id not in before.jobs or before.jobs[job.id].stopped:
                arguments, options = of_job(job, self.inner.job_type)
                call("submit", *arguments, **options)
            case ev.Scale(enforce_index=None):
                call("scale", event.job, event.count)
                old = before.jobs[event.job]
                if event.count < old.groups[0].count:
                    self._forgettable.update(it.id for it in _finished(cluster, old.id))
                # With a new version, finished work would be due to run again.
                scaled = replace(old, groups=cluster.jobs[old.id].groups)
                return replace(
                    cluster, jobs={**before.jobs, old.id: scaled}, history=before.history
                )
            case ev.StopJob():
                if not before.jobs[event.job].stopped:
                    call("cancel", event.job)
                return _stopping(cluster, _finished(cluster, event.job))
            case ev.Report(status="complete"):
                ended = reported(before, event)
                for alloc in ended:
                    call("finish", *self._placements[alloc.id][:2])
                services = [cluster.allocs[it.id] for it in ended if it.job.type == "service"]
                return _stopping(cluster, services)
            case _:
                raise InputError(f"an Adapter cannot be told of this {event_name(type(event))}")
        return cluster

    def _placing(self, cluster: Cluster, placement: Placement) -> Cluster:
        job = self._jobs[placement.job]
        spare = [it for it in _finished(cluster, job.id) if it.id in self._forgettable]
        while spare and not _lacks(cluster, job):
            cluster = _stopping(cluster, [spare.pop()])
        counted = _counted(cluster, job.id)
        # An instance that runs twice, or again, gets the name that it has already.
        known = (it for it in counted if it.id not in self._forgettable)
        same = (it.index for it in known if self._placements[it.id][:2] == placement[:2])
        free = (index for index in count() if all(it.index != index for it in counted))
        index = next(chain(same, free))
        [group], [task] = job.groups, job.groups[0].tasks
        ports = tuple(PortGrant(it.label, HostNetwork.address, it.static) for it in group.ports)
        grant = Grant((TaskGrant(task.name, task.cpu_mhz, task.memory_mb),), 0, ports)
        key = alloc_id(job.id, group.name, index, placement.node, len(self._placements))
        self._placements[key] = placement
        alloc = Alloc(key, job, group.name, index, placement.node, grant, client="running")
        return with_allocs(cluster, [replace(alloc, placed_in=cluster.commits)])


def _counted(cluster: Cluster, job_id: str) -> list[Alloc]:
    return [it for it in cluster.allocs_of(job_id) if it.desired == "run"]


def _finished(cluster: Cluster, job_id: str) -> list[Alloc]:
    return [it for it in _counted(cluster, job_id) if not it.live]


def _lacks(cluster: Cluster, job: Job) -> bool:
    return not job.stopped and len(_counted(cluster, job.id)) < job.groups[0].count


def _stopping(cluster: Cluster, allocs: list[Alloc]) -> Cluster:
    stopped = (replace(it, desired="stop", stopped_in=cluster.commits) for it in allocs)
    return with_allocs(cluster, stopped)
