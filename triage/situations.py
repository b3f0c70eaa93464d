"""The situations that a step is in, and how many of them are new to a search.

A situation is three things that meet in one job in one step: a change (an allocation is replaced),
a circumstance (its node drains), and an ingredient of the job (it asks for cores). Schedulers go
wrong where such things meet, and nobody can say beforehand which, so all count alike.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import lru_cache

from allocheck.codec import event_name
from allocheck.spec.model import Alloc, Cluster, Job
from allocheck.spec.model import events as ev
from allocheck.spec.model.records import changed_keys
from allocheck.triage.ingredients import ingredients

# The ingredients of jobs, by change and circumstance.
Situations = dict[tuple[str, str], frozenset[str]]
_NONE = frozenset[str]()
# Their ingredients are mostly those of a job, which would be counted twice.
_BRINGS_RECORDS = (ev.RunJob, ev.AddNode, ev.AddGroup, ev.DryRun, ev.Together)


def situations(
    before: Cluster, event: ev.Event, after: Cluster, only: Collection[str] = ()
) -> Situations:
    """Of all jobs, or `only` of some."""
    changes: dict[str, set[str]] = defaultdict(set)
    nodes: dict[str, set[str]] = defaultdict(set)
    for job_id, node, change in _changes(before, event, after):
        if job_id in only or not only:
            changes[job_id].add(change)
            nodes[job_id].add(node)
    told = {event_name(type(event))} if isinstance(event, _BRINGS_RECORDS) else ingredients([event])
    found: Situations = {}
    for job_id, own in changes.items():
        if job := after.jobs.get(job_id) or before.jobs.get(job_id):
            traits = _ingredients_of(job)
            around = own.union(told, _circumstances(before, job_id, nodes[job_id]))
            for key in ((change, it) for change in own for it in around):
                found[key] = found[key] | traits if key in found else traits
    return found


def count_new(found: Situations, met: Situations) -> int:
    return sum(len(traits - met.get(key, _NONE)) for key, traits in found.items())


def remember(found: Situations, met: Situations) -> None:
    for key, traits in found.items():
        if not traits <= (known := met.get(key, _NONE)):
            met[key] = known | traits


@lru_cache(maxsize=256)
def _ingredients_of(job: Job) -> frozenset[str]:
    return ingredients([ev.RunJob(job.spec)])


def _changes(before: Cluster, event: ev.Event, after: Cluster) -> Iterator[tuple[str, str, str]]:
    """Each with its job, and its node if it has one."""
    for key in changed_keys(before.allocs, after.allocs):
        old, new = before.allocs.get(key), after.allocs.get(key)
        if new and old:
            yield from ((new.job.id, new.node, it) for it in _standing(new) - _standing(old))
            if new.job.version != old.job.version:
                yield new.job.id, new.node, "updated"
        elif new:
            yield new.job.id, new.node, f"placed {sorted(_standing(new))}"
    for job_id, groups in after.refusals.items():
        for short_of in groups.values():
            yield from ((job_id, "", f"refused {it}") for it in short_of or ["all"])
    for key in changed_keys(before.deployments, after.deployments):
        now, then = after.deployments.get(key), before.deployments.get(key)
        if now and not (then and then.status == now.status):
            yield now.job, "", f"deployment {now.status}"
    yield from ((it, "", "woken") for it in before.blocked - after.blocked)
    if subject := getattr(event, "job", None):  # it is news too that nothing happens
        yield getattr(subject, "id", subject), "", "named"


def _standing(alloc: Alloc) -> set[str]:
    """What sets it apart from an allocation that has just been placed for the first time."""
    flags = {
        alloc.desired: alloc.desired != "run",
        alloc.client: alloc.client != "pending",
        f"healthy={alloc.healthy}": alloc.healthy is not None,
        "canary": alloc.canary,
        "replacement": alloc.previous,
        "rescheduled": alloc.attempts,
        "preempting": alloc.victims,
        "timer": alloc.follow_up_at_s is not None,
        "migrating": alloc.migration != "none",
        "reconnected": alloc.was_unknown and alloc.client != "unknown",
        "stopping": alloc.stopping,
        "collected": alloc.collected,
    }
    return {name for name, holds in flags.items() if holds}


def _circumstances(cluster: Cluster, job_id: str, nodes: set[str]) -> Iterator[str]:
    """Of a job before a step: its own, and those of the nodes on which the step changes it."""
    if job_id in cluster.blocked:
        yield "was blocked"
    if deployment := cluster.deployment_of(job_id):
        yield f"was {deployment.status}"
    for alloc in cluster.allocs.values():
        if alloc.job.id == job_id:
            yield from (f"had {it}" for it in _standing(alloc))
        elif alloc.node in nodes and alloc.holds:
            yield "beside live" if alloc.live else "beside stopping"
        elif alloc.node in nodes:
            yield "beside ended"
    for node in cluster.nodes.values():
        if node.drain or not node.eligible or node.status != "ready":
            yield f"node {'draining' if node.drain else node.status}"
