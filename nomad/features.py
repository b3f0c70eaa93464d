"""Which features each release has, and refusing a job or node that needs a later one."""

from collections.abc import Iterator

from allocheck.errors import InputError
from allocheck.nomad.binaries import Version
from allocheck.spec.allocation.devices import IDS, asks_of
from allocheck.spec.model import Disconnect, JobSpec, NodeSpec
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
}


class Unsupported(InputError):
    """The scenario uses something that this release does not have."""


def features_of(version: Version) -> frozenset[Feature]:
    later = {feature for feature, since in _SINCE.items() if version < since}
    return ALL_FEATURES - later - {"clock", "elastic", "variation"}


def require(version: Version, subject: JobSpec | NodeSpec) -> None:
    if isinstance(subject, NodeSpec) and subject.overcommit != NodeSpec.overcommit:
        raise Unsupported(ONLY_SIMULATED)
    for feature in _uses(subject):
        if version < _SINCE[feature]:
            since = ".".join(map(str, _SINCE[feature]))
            raise Unsupported(f"the scenario uses {feature}, which Nomad has only from {since}")


def _uses(subject: JobSpec | NodeSpec) -> Iterator[Feature]:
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
        if group.disconnect != Disconnect(group.disconnect.lost_after_s):
            yield "reconnect-strategies"
        if group.update.max_parallel and not group.update.progress_deadline_s:
            yield "no-deadline"
        if subject.per_node and group.update.max_parallel:
            yield "system-deployments"
