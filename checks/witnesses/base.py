"""What a witness is, and which runs can reach one."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from allocheck.spec.model.releases import Release, release_of
from allocheck.target import Feature

Need = Feature | frozenset[Feature]  # of a set, any one will do
TargetKind = Literal["implementation", "nomad", "adapter"]


def either(*features: Feature) -> frozenset[Feature]:
    return frozenset(features)


TIME = either("timers", "clock")  # a scenario can wait
PORTS = either("static-ports", "dynamic-ports")
NEW_VERSION = either("updates", "deployments")  # a running job can be submitted again


@dataclass(frozen=True)
class Witness:
    id: str
    description: str
    # What generated scenarios must be able to use. A way that takes luck is not counted.
    needs: tuple[Need, ...] = ()
    release_needs: Callable[[Release], tuple[Need, ...]] = lambda release: ()  # besides
    never_on: tuple[TargetKind, ...] = ()
    since: tuple[int, int, int] = (0, 0, 0)  # the first release known to get there

    def is_reachable(
        self, kind: TargetKind, features: frozenset[Feature], version: tuple[int, int, int]
    ) -> bool:
        if kind in self.never_on or version < self.since:
            return False
        return all(
            need in features if isinstance(need, str) else need & features
            for need in (*self.needs, *self.release_needs(release_of(version)))
        )
