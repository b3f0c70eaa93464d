"""Swarm testing: each scenario switches on a random subset of the features.

With every feature on, any two would seldom meet in a short scenario. With a few, they meet often.
"""

from collections.abc import Collection, Iterable, Sequence
from copy import copy
from typing import Self, TypeVar

from allocheck.fuzz.generator.source import Source
from allocheck.spec.model.events import Event
from allocheck.target import Feature
from allocheck.triage.ingredients import ingredients

_T = TypeVar("_T")
# Features that mean nothing without another, and bring it along.
_NEEDS: dict[Feature, tuple[Feature, ...]] = {
    "clock": ("reschedule",),
    "system-deployments": ("system", "deployments"),
    "canaries": ("deployments",),
    "deployments": ("updates",),
    "reconnect-strategies": ("disconnects", "timers"),
    "disconnects": ("reschedule",),
    "core-gaps": ("cores",),
    "topology": ("cores",),
    "ignore-collision": ("static-ports",),
    "host-networks": ("dynamic-ports",),
    "addresses": ("static-ports",),
    "reschedule": ("failures",),
    "lifecycle": ("tasks",),
    "device-ids": ("devices",),
    "wildcards": ("datacenters",),
    "wide-bursts": ("bursts",),
    "bursts": ("stopping",),
    "dynamic-volumes": ("volumes",),
    "per-alloc": ("volumes",),
    "periodic": ("batch", "stopping"),
    "parameterized": ("batch", "stopping"),
    "gc": ("stopping",),
    "reverts": ("updates", "stopping"),
    "enforced-writes": ("scaling",),
    "stop-on-client": ("node-down",),
    "device-affinity": ("devices",),
    "max-run": ("batch",),
    "node-limit": ("affinity",),
    "csi": ("stopping",),
    "no-services": ("batch",),
}
# These bring others along, or make a real server wait, so they are switched on half as often.
_SELDOM = frozenset({*_NEEDS, "drains", "timers", "restart", "old-clients", "edges"}) - {
    "reschedule",
    "lifecycle",
    "canaries",
    "gc",
}
# These only allow or forbid a value, so they are on wherever the target has them.
_ALWAYS_ON: frozenset[Feature] = frozenset(
    {"no-deadline", "no-main-task", "no-services", "no-finish", "text-order"}
)

# For varying a scenario: an ingredient, and the feature that draws more of its kind.
_FEATURE_OF: dict[str, Feature] = {
    "job.type=batch": "batch", "job.type=system": "system", "job.type=sysbatch": "sysbatch",
    "group=several": "groups", "task=several": "tasks", "task.cores": "cores",
    "port": "dynamic-ports", "port.static": "static-ports", "device_ask": "devices",
    "constraint": "constraints", "constraint.operator=distinct_hosts": "distinct-hosts",
    "constraint.operator=distinct_property": "distinct-property",
    "affinity": "affinity", "spread": "spread", "group.sticky": "sticky",
    "group.update.max_parallel": "deployments", "group.update.canary": "canaries",
    "group.reschedule.unlimited": "reschedule", "group.reschedule.attempts": "reschedule",
    "group.disconnect.lost_after_s": "disconnects", "report.status=failed": "failures",
    "node_down": "node-down", "set_eligible": "eligibility", "set_meta": "meta-changes",
    "update_node": "node-changes", "drain": "drains", "scale": "scaling", "stop_job": "stopping",
    "update_task": "updates", "update_group": "updates", "update_job": "updates",
    "evaluate": "evaluate", "dry_run": "dry-run", "stop_alloc": "alloc-stop", "wait": "timers",
    "set_preemption": "preemption", "together": "bursts", "add_workload": "elastic",
    "volume_ask": "volumes", "host_volume.access_modes": "dynamic-volumes", "revert": "reverts",
    "volume_ask.per_alloc": "per-alloc", "garbage_collect": "gc", "restart_server": "restart",
    "job.periodic": "periodic", "job.parameterized": "parameterized",
    "group.disconnect.stop_on_client_after_s": "stop-on-client", "register_volume": "csi",
}  # fmt: skip


def features_in(events: Iterable[Event]) -> frozenset[Feature]:
    """The main features that a scenario uses."""
    return frozenset(_FEATURE_OF[it] for it in ingredients(events) if it in _FEATURE_OF)


def swarm(
    source: Source,
    supported: frozenset[Feature],
    always: Collection[Feature] = (),
    likelier: Collection[Feature] = (),
) -> frozenset[Feature]:
    """The features of one scenario, from those that the target supports. Beside those that are
    `always` on, the others are on half as often."""
    percent = source.pick((15, 25, 25, 35, 55)) // (2 if always else 1)

    def is_on(feature: Feature) -> bool:
        own = percent + 15 if feature in likelier else percent // (2 if feature in _SELDOM else 1)
        return source.below(100) >= 100 - own

    chosen = set(filter(is_on, sorted(supported - _ALWAYS_ON))).union(always, _ALWAYS_ON)
    for feature, needed in _NEEDS.items():
        if feature in chosen:
            chosen.update(needed)
    return frozenset(chosen) & supported


class Draw:
    """Makes the choices of one scenario. A feature that is off uses up no choice."""

    def __init__(self, source: Source, features: frozenset[Feature]) -> None:
        self.source, self.features = source, features
        self.pick, self.one_in, self.usually = source.pick, source.one_in, source.usually

    def using(self, source: Source) -> Self:
        """For the same scenario, with its further choices from another source."""
        other = copy(self)
        Draw.__init__(other, source, self.features)
        return other

    def allows(self, feature: Feature | None) -> bool:
        """None stands for what needs no feature."""
        return feature is None or feature in self.features

    def maybe(self, feature: Feature, odds: int) -> bool:
        """True one time in `odds` if the feature is on, and never if it is off."""
        return feature in self.features and self.one_in(odds)

    def pick_with(self, feature: Feature, options: Sequence[_T]) -> _T:
        """Any option if the feature is on, and the first if it is off."""
        return self.pick(options) if feature in self.features else options[0]

    def pick_allowed(self, options: Iterable[tuple[Feature | None, _T]]) -> _T:
        """Each option comes with the feature that it needs."""
        return self.pick([option for feature, option in options if self.allows(feature)])
