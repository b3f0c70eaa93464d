"""Which features each release has, and refusing a job or node that needs another."""

from collections.abc import Iterator
from functools import cache

from allocheck.errors import InputError
from allocheck.nomad.binaries import Version
from allocheck.spec.allocation.devices import IDS, asks_of
from allocheck.spec.model import Disconnect, JobSpec, NodeSpec
from allocheck.spec.model.events import Configure, Event, Scale
from allocheck.target import ALL_FEATURES, Feature

ONLY_SIMULATED = "real Nomad takes no elastic workload, overcommit ratio or `vary`"
_SINCE: dict[Feature, Version] = {
    "wildcards": (1, 5, 0),
    "device-ids": (1, 5, 0),
    "no-deadline": (1, 5, 0),  # 1.3.14 refuses it as shorter than any kill timeout
    "pools": (1, 6, 0),
    "topology": (1, 7, 0),
    "reconnect-strategies": (1, 8, 0),
    "ignore-collision": (1, 9, 0),  # older releases drop the field in silence
    "system-deployments": (1, 11, 0),
    "per-alloc": (1, 5, 0),
    "enforced-writes": (1, 8, 2),  # older releases ignore the index when they scale
    "dynamic-volumes": (1, 10, 0),
    "node-limit": (2, 0, 1),
    "max-run": (2, 0, 3),
}
# A group must have a task without a lifecycle from pull request 17570 on.
_UNTIL: dict[Feature, Version] = {"no-main-task": (2, 0, 6)}
# Upgrade guide, 1.4.0, and pull request 14722: until then `<` and its like compare only text.
_NUMERIC_ORDER: Version = (1, 4, 0)


class Unsupported(InputError):
    """The scenario uses something that this release does not have."""


@cache
def features_of(version: Version) -> frozenset[Feature]:
    later = {feature for feature, since in _SINCE.items() if version < since}
    earlier = {feature for feature, until in _UNTIL.items() if version >= until}
    features = ALL_FEATURES - later - earlier - {"clock", "elastic", "variation"}
    return features | {"text-order"} if version < _NUMERIC_ORDER else features


def require(version: Version, subject: JobSpec | NodeSpec | Event) -> None:
    if isinstance(subject, NodeSpec) and subject.overcommit != NodeSpec.overcommit:
        raise Unsupported(ONLY_SIMULATED)
    for feature in _uses(subject):
        if feature not in features_of(version):
            when, limit = ("from", _SINCE) if feature in _SINCE else ("before", _UNTIL)
            number = ".".join(map(str, limit[feature]))
            raise Unsupported(f"the scenario uses {feature}, which Nomad has only {when} {number}")


def _uses(subject: JobSpec | NodeSpec | Event) -> Iterator[Feature]:
    if isinstance(subject, Configure) and subject.node_limit:
        yield "node-limit"
    if isinstance(subject, Scale) and subject.enforce_index is not None:
        yield "enforced-writes"
    if isinstance(subject, NodeSpec) and any(it.access_modes for it in subject.host_volumes):
        yield "dynamic-volumes"
    if isinstance(subject, JobSpec | NodeSpec) and subject.pool != "default":
        yield "pools"
    if isinstance(subject, NodeSpec) and (subject.core_speeds or subject.total_mhz):
        yield "topology"
    if not isinstance(subject, JobSpec):
        return
    if any("*" in each for each in subject.datacenters):
        yield "wildcards"
    for group in subject.groups:
        if any(each.attribute == IDS for ask in asks_of(group) for each in ask.constraints):
            yield "device-ids"
        if any(port.ignore_collision for port in group.ports):
            yield "ignore-collision"
        if any(it.per_alloc for it in group.mounts("host")):
            yield "per-alloc"
        if any(it.access_mode or it.sticky for it in group.mounts("host")):
            yield "dynamic-volumes"
        if group.max_run_duration_s:
            yield "max-run"
        if not group.disconnect.replace or group.disconnect.reconcile != Disconnect.reconcile:
            yield "reconnect-strategies"
        if group.update.max_parallel and not group.update.progress_deadline_s:
            yield "no-deadline"
        if all(task.lifecycle != "main" for task in group.tasks):
            yield "no-main-task"
        if subject.per_node and group.update.max_parallel:
            yield "system-deployments"
