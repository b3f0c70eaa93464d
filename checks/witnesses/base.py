"""What a witness is, which runs can reach one, and how one is declared."""

from collections.abc import Callable, Iterable, Set
from dataclasses import dataclass
from typing import Any, Generic, Literal, TypeVar

from allocheck.checks.rules.step import Step
from allocheck.spec.model.releases import Release, release_of
from allocheck.target import Feature

Need = Feature | frozenset[Feature]  # of a set, any one will do
TargetKind = Literal["implementation", "nomad", "adapter"]
_Subject = TypeVar("_Subject")


def either(*features: Feature) -> frozenset[Feature]:
    return frozenset(features)


TIME = either("timers", "clock")  # a scenario can wait
NEW_VERSION = either("updates", "deployments")  # a running job can be submitted again


@dataclass(frozen=True)
class Witness:
    id: str
    description: str
    # What generated scenarios must be able to use. A way that takes luck is not counted.
    needs: tuple[Need, ...]
    release_needs: Callable[[Release], tuple[Need, ...]]  # what a release needs besides
    never_on: tuple[TargetKind, ...]
    since: tuple[int, int, int]  # the first release known to get there

    def is_reachable(
        self, kind: TargetKind, features: frozenset[Feature], version: tuple[int, int, int]
    ) -> bool:
        if kind in self.never_on or version < self.since:
            return False
        return all(
            need in features if isinstance(need, str) else need & features
            for need in (*self.needs, *self.release_needs(release_of(version)))
        )


class Among(Generic[_Subject]):
    """A decorator that declares witnesses among the subjects that `find` gives for a step. A
    witness is reached if its function gives a true value for any of them."""

    def __init__(self, find: Callable[[Step], Iterable[_Subject]]) -> None:
        self.find = find
        self.tests: list[tuple[str, Callable[[Step, _Subject], object]]] = []
        _KINDS.append(self)

    def __call__(
        self,
        witness_id: str,
        description: str,
        *needs: Need,
        release_needs: Callable[[Release], tuple[Need, ...]] = lambda release: (),
        never_on: tuple[TargetKind, ...] = (),
        since: tuple[int, int, int] = (0, 0, 0),
    ) -> Callable[[Callable[[Step, _Subject], object]], None]:
        DECLARED.append(Witness(witness_id, description, needs, release_needs, never_on, since))
        return lambda test: self.tests.append((witness_id, test))


DECLARED: list[Witness] = []
_KINDS: list[Among[Any]] = []


def witnessed(step: Step, besides: Set[str] = frozenset()) -> set[str]:
    return {
        witness_id
        for kind in _KINDS
        for subject in kind.find(step)
        for witness_id, test in kind.tests
        if witness_id not in besides and test(step, subject)
    }
