"""What a step changed, in words, read off the clusters before and after it."""

from collections.abc import Iterator, Mapping
from typing import TypeVar

from allocheck.reports.words import label
from allocheck.spec.allocation.devices import instances_of
from allocheck.spec.allocation.resources import cores_of
from allocheck.spec.model import Alloc, Cluster, Deployment
from allocheck.spec.model.records import changed_keys

_Record = TypeVar("_Record")


def effects(before: Cluster, after: Cluster) -> Iterator[str]:
    """What the scheduler did in one step, a phrase each.

    A client's report is not repeated, since the event says it. The exception is a name that a
    canary shares, where the event may not say which of the two it reached.
    """
    for alloc in _changed(before.allocs, after.allocs):
        old = before.allocs.get(alloc.id)
        # In the step that promotes a canary, its namesake is told to stop.
        name = label(alloc, canary=alloc.canary or bool(old and old.canary))
        if old and (report := _report(old, alloc)) and _has_canary(before, alloc):
            yield f"{name} on {alloc.node} is reported {report}"
        if old is None:
            yield f"{name} {_origin(alloc, after)} on {alloc.node}{_holding(alloc, 'with')}"
        if change := _change(old, alloc):
            yield f"{name} on {alloc.node} {change}"
    for node in _changed(before.nodes, after.nodes):
        name = node.name
        was = before.nodes.get(name)
        if was and node.recorded_ports != was.recorded_ports:
            yield f"the record of {name} now lists ports {', '.join(map(str, node.recorded_ports))}"
        for key, workload in node.workloads.items():
            if not was or was.workloads.get(key) != workload:
                shares = f"buffer {workload.buffer}, pressure {workload.pressure}"
                yield f"{key} holds {workload.reserved} ({shares})"
        if was and was.drain and not node.drain:
            yield f"the drain of {name} is over"
        if was and node.collected and not was.collected:
            yield f"node {name} is collected"
    for refused in after.rejected if after is not before else ():
        yield f"a write is refused: {refused.reason}"
    for deployment in _changed(before.deployments, after.deployments):
        yield from _progress(before.deployments.get(deployment.id), deployment)
    yield from (f"{job_id} is blocked" for job_id in sorted(after.blocked - before.blocked))
    yield from (f"group {group} would not be placed" for group in sorted(after.forecast))


def _changed(old: Mapping[str, _Record], new: Mapping[str, _Record]) -> list[_Record]:
    return [new[key] for key in changed_keys(old, new) if key in new]


def _has_canary(cluster: Cluster, alloc: Alloc) -> bool:
    return any(it.canary and it.holds and it.name == alloc.name for it in cluster.allocs.values())


def _progress(old: Deployment | None, new: Deployment) -> Iterator[str]:
    if old is None:
        yield f"a deployment of {new.job} begins"
    elif any(it.canarying and not new.groups.get(k, it).canarying for k, it in old.groups.items()):
        yield f"the canaries of {new.job} are promoted"
    if not new.active and (old is None or old.active):
        yield f"the deployment of {new.job} is {new.status}".replace("is failed", "fails")


def holdings(alloc: Alloc, port_prefix: str = "port ") -> list[str]:
    """Its cores, ports and device instances."""
    held = [f"core {core}" for core in cores_of(alloc)]
    held += [f"{port_prefix}{port.number}" for port in alloc.grant.ports]
    return held + [instance for _, instance in instances_of(alloc)]


def _holding(alloc: Alloc, lead: str) -> str:
    return f", {lead} {', '.join(held)}" if (held := holdings(alloc)) else ""


def _origin(alloc: Alloc, cluster: Cluster) -> str:
    if alloc.attempts:
        return "is rescheduled"
    previous = cluster.allocs.get(alloc.previous or "")
    return "is replaced" if previous and previous.desired != "run" else "is placed"


def _report(old: Alloc, new: Alloc) -> str:
    said: list[str] = []
    if new.client != old.client and new.client in ("running", "complete", "failed"):
        said.append(new.client)
    if new.healthy is not None and new.healthy != old.healthy:
        said.append("healthy" if new.healthy else "unhealthy")
    return " and ".join(said)


def _change(old: Alloc | None, new: Alloc) -> str | None:
    if new.client == "lost" and (old is None or old.client != "lost"):
        return "is lost"
    if new.desired != (old.desired if old else "run"):
        verb = "evicted" if new.desired == "evict" else "told to stop"
        why = {"retire": " by a drain", "replace": " to migrate"}.get(new.migration or "", "")
        return f"is {verb}{why}" if new.holds else f"({new.client}) is retired"
    if old is None:
        return None
    if new.collected and not old.collected:
        return "is collected"
    if new.client == "unknown" != old.client:
        return "is unknown"
    if old.job.version != new.job.version:
        changed = _holding(new, "now with") if old.grant != new.grant else ""
        return f"is updated in place{changed}"
    if new.follow_up_at_s is not None and old.follow_up_at_s is None:
        return "waits for its delay"
    return None
