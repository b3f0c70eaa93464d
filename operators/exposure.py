"""Exposure: the catalogued faults of a cluster's release that its jobs have the ingredients for.

A trigger's ingredients are of three kinds. Some describe jobs, and some the nodes and the
scheduler's settings: the cluster has those or not. The rest are events, which may yet happen. One
of those events may bring a job, so a cluster with the rest of an unusual trigger is exposed too.
All of this is read off the triggers and the types, so a new catalogue entry needs nothing here.
"""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cache
from typing import get_args

from allocheck.checks.rules import RULES_BY_ID
from allocheck.checks.rules.base import Severity
from allocheck.nomad.binaries import version_in
from allocheck.nomad.inputs.capture import Capture
from allocheck.spec.model import Cluster, Node, NodeSpec, replace
from allocheck.spec.model import events as ev
from allocheck.spec.model.releases import LAST_KNOWN
from allocheck.triage.catalogue import REPLAYED, KnownFault, faults_of
from allocheck.triage.identity import Cause
from allocheck.triage.ingredients import (
    BASICS,
    SEVERAL_JOBS,
    SEVERAL_NODES,
    SIZES,
    ingredients,
    owners_in,
)

_PLAIN = NodeSpec("")
_Shapes = Mapping[frozenset[str], set[str]]  # by their ingredients, the IDs of jobs
# Any cluster has these, or soon may.
_COMMON = BASICS | {SEVERAL_JOBS, SEVERAL_NODES, "group.count=several"}
_DEFAULTS = {"group.update.max_parallel", "group.reschedule.unlimited"}  # of a job file
_OF_JOBS = owners_in(ev.RunJob) - {"run_job"}
_OF_THE_CLUSTER = owners_in(ev.AddNode | ev.RegisterVolume | ev.SetPreemption | ev.Configure)


@dataclass(frozen=True)
class Exposure:
    fault: KnownFault
    severity: Severity
    jobs: list[str]
    lacks: list[str]  # the ingredients that a job has yet to bring
    events: list[str]  # the ingredients that are still to happen
    free_from: str | None  # the first later release that lacks the fault


def exposure(capture: Capture) -> list[Exposure]:
    """The worst first, and among equals the nearest."""
    cluster, version = capture.cluster, capture.version or LAST_KNOWN
    versions = {(it.id, it.version): it for it in cluster.jobs.values()}
    versions |= {(it.job.id, it.job.version): it.job for it in cluster.allocs.values() if it.holds}
    present, by_shape = _of_cluster(cluster), dict[frozenset[str], set[str]]()
    for job in versions.values():
        by_shape.setdefault(ingredients([ev.RunJob(job.spec)]), set()).add(job.id)
    found = [it for fault in faults_of(version) if (it := _to(fault, version, present, by_shape))]
    return sorted(found, key=lambda it: (*_urgency(it), it.fault.name))


def _urgency(it: Exposure) -> tuple[int, ...]:
    return get_args(Severity).index(it.severity), len(it.lacks), len(it.events)


def _of_cluster(cluster: Cluster) -> frozenset[str]:
    names = [it.name for it in fields(NodeSpec)]
    alike = {_kind_of(it): it for it in cluster.nodes.values()}
    specs = (NodeSpec(**{name: getattr(it, name) for name in names}) for it in alike.values())
    events: list[ev.Event] = [*map(ev.AddNode, specs)]
    events += map(ev.RegisterVolume, cluster.csi_volumes.values())
    if cluster.preemption != Cluster.preemption:
        events.append(ev.SetPreemption(tuple(cluster.preemption)))
    settings = ev.Configure(cluster.algorithm, cluster.oversubscription, cluster.node_limit)
    events += {settings} - {ev.Configure()}
    return ingredients(events)


def _kind_of(node: Node) -> object:
    """Equal for nodes with the same ingredients, and far cheaper than those."""
    changed = tuple(getattr(node, name) != value for name, value in vars(_PLAIN).items())
    devices = tuple((it.type, bool(it.unhealthy)) for it in node.devices)
    networks = tuple((it.name, bool(it.reserved_ports)) for it in node.networks)
    return changed, devices, networks, node.reserved, node.host_volumes, repr(node.csi_plugins)


def _to(
    fault: KnownFault, version: tuple[int, ...], present: frozenset[str], by_shape: _Shapes
) -> Exposure | None:
    """By the trigger that the cluster is nearest to, with the jobs of all that are as near."""
    ways = []
    for cause in fault.causes:
        if found := _jobs_for(cause, present, by_shape):
            severity = RULES_BY_ID[cause.rule].severity
            ways.append(Exposure(fault, severity, *found, _events(cause), None))
    if not ways:
        return None
    best = min(ways, key=lambda it: (bool(it.lacks), _urgency(it)))
    jobs = {job_id for it in ways if it.lacks == best.lacks for job_id in it.jobs}
    return replace(best, jobs=sorted(jobs), free_from=_free_from(fault, version))


def _jobs_for(
    cause: Cause, present: frozenset[str], by_shape: _Shapes
) -> tuple[list[str], list[str]] | None:
    """The jobs that are exposed, and what a further job would have to bring."""
    asked = {it for it in cause.trigger - _COMMON if _owner(it) in _OF_JOBS}
    standing = {it for it in cause.trigger - _COMMON if _owner(it) in _OF_THE_CLUSTER}
    if not standing <= present:
        return None
    shapes = [it for it in by_shape if asked <= it]
    lacks = set() if shapes else asked.difference(*by_shape)
    if not shapes:
        # No one job has all of it. It must come from several, or from a new version.
        may_gather = any(it.startswith(("run_job=", "update_")) for it in cause.trigger)
        shapes = [it for it in by_shape if may_gather and (asked - _DEFAULTS) & it]
        if not (shapes or standing):
            return None
        lacks = lacks if shapes else asked
    return [job_id for it in shapes for job_id in by_shape[it]], sorted(lacks)


def _events(cause: Cause) -> list[str]:
    standing, rest = _OF_JOBS | _OF_THE_CLUSTER, cause.trigger - _COMMON - SIZES
    return sorted(it for it in rest if _owner(it) not in standing)


@cache
def _owner(ingredient: str) -> str:
    return ingredient.partition("=")[0].partition(".")[0]


def _free_from(fault: KnownFault, version: tuple[int, ...]) -> str | None:
    """Where no changelog names the fix, the first release that was replayed and lacks it."""
    later = sorted({*fault.fixed_in, *REPLAYED}, key=version_in)
    for release in (it for it in later if version_in(it) > version):
        if not (fault.is_expected_on(it := version_in(release)) or fault.is_masked_on(it)):
            return release
    return None
