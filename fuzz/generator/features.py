"""Swarm testing: each scenario switches on a random subset of the features.

With every feature on, any two would seldom meet in a short scenario. With a few, they meet often.
"""

from collections.abc import Iterable, Sequence
from typing import TypeVar

from allocheck.fuzz.generator.source import Source
from allocheck.target import Feature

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
    "bursts": ("stopping",),
}
# These bring others along, or make a real server wait, so they are switched on half as often.
_SELDOM = frozenset({*_NEEDS, "drains", "timers"}) - {"reschedule", "lifecycle", "canaries"}
# These only allow another feature one more value, so they are on wherever the target has them.
_ALWAYS_ON: frozenset[Feature] = frozenset({"no-deadline"})


def swarm(
    source: Source, supported: frozenset[Feature], always: Iterable[Feature] = ()
) -> frozenset[Feature]:
    """The features of one scenario, from those that the target supports."""
    percent = source.pick((15, 25, 25, 35, 55))
    chosen = {
        feature
        for feature in sorted(supported - _ALWAYS_ON)
        if source.below(100) >= 100 - percent // (2 if feature in _SELDOM else 1)
    }.union(always, _ALWAYS_ON)
    for feature, needed in _NEEDS.items():
        if feature in chosen:
            chosen.update(needed)
    return frozenset(chosen) & supported


class Draw:
    """Makes the choices of one scenario. A feature that is off uses up no choice."""

    def __init__(self, source: Source, features: frozenset[Feature]) -> None:
        self.source, self.features = source, features
        self.pick, self.one_in = source.pick, source.one_in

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
