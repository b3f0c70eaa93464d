"""Which target to judge, as plain data that can be sent to a worker and stored with a finding."""

import shlex
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass

from allocheck.checks.judge import Judge
from allocheck.checks.planted import patches_of
from allocheck.checks.planted.patches import patched
from allocheck.checks.rules import RULES, UNSCORED_RULES
from allocheck.checks.targets.adapter import Foreign, load_factory
from allocheck.checks.targets.following import Follower
from allocheck.checks.targets.indexes import IndexChecked
from allocheck.checks.targets.reference import Reference
from allocheck.checks.witnesses import WITNESSES, TargetKind, Witness
from allocheck.errors import InputError
from allocheck.impl.scheduler import Implementation
from allocheck.nomad.binaries import Binary, find_binary, version_in
from allocheck.nomad.target import NomadTarget
from allocheck.spec.model import Cluster
from allocheck.spec.model.events import Event
from allocheck.spec.model.releases import LAST_KNOWN, RELEASES
from allocheck.target import ALL_FEATURES, Feature, Target


@dataclass(frozen=True)
class TargetChoice:
    """With nothing set: the implementation, against the reference."""

    nomad: Binary | None = None
    faults: tuple[str, ...] = ()
    factory: str | None = None  # MODULE:FACTORY
    skipped: frozenset[str] = frozenset()  # the rules that it is not held to

    @property
    def nomad_version(self) -> tuple[int, ...] | None:
        """For looking its faults up in the catalogue."""
        return version_in(self.nomad.number) if self.nomad else None

    @property
    def label(self) -> str:
        if self.nomad or self.factory:
            return self.nomad.label if self.nomad else f"{self.factory}"
        return "the implementation" + f" with {' and '.join(self.faults)}" * bool(self.faults)

    @property
    def flags(self) -> str:
        """What selects it on a command line."""
        nomad = self.nomad.given if self.nomad else None
        given = {"--nomad": nomad, "--fault": ",".join(self.faults), "--target": self.factory}
        return " ".join(f"{flag} {shlex.quote(value)}" for flag, value in given.items() if value)

    def open(self, choices: Sequence[str] | None = None) -> Judge:
        """`choices` are a model checker's, for the implementation and the reference to follow."""
        if self.nomad:
            return Judge(NomadTarget(self.nomad), skipped=self.skipped)
        if self.factory:
            return Judge(Foreign(load_factory(self.factory)), skipped=self.skipped)
        if choices is None:
            return Judge(_Planted(Implementation, self.faults), Reference(), skipped=self.skipped)
        return Judge(
            _Planted(lambda: IndexChecked(choose=Follower(choices)), self.faults),
            _Planted(lambda: Reference(choose=Follower(choices)), ()),
            UNSCORED_RULES,
            self.skipped,
        )

    def witnesses(self) -> list[Witness]:
        """Those that a run on this target can reach."""
        kind: TargetKind = (
            "nomad" if self.nomad else "adapter" if self.factory else "implementation"
        )
        version = self.nomad.version if self.nomad else LAST_KNOWN
        families = tuple({f"{it.family}." for it in RULES if it.id not in self.skipped})
        wanted, features = (it for it in WITNESSES if it.id.startswith(families)), self.features()
        return [it for it in wanted if it.is_reachable(kind, features, version)]

    def features(self) -> frozenset[Feature]:
        with closing(self.open()) as judge:
            return judge.target.features


class _Planted(Target):
    """A scheduler made anew for each run. Its faults are planted from then until it is closed."""

    features = ALL_FEATURES

    def __init__(self, make: Callable[[], Target], faults: Sequence[str]) -> None:
        self._make, self._patches = make, patches_of(faults)
        self._planting: ExitStack | None = None
        self._scheduler = make()

    def reset(self) -> Cluster:
        if self._planting is None:
            self._planting = ExitStack()
            self._planting.enter_context(patched(self._patches))
        self._scheduler = self._make()
        return self._scheduler.reset()

    def apply(self, event: Event) -> Cluster:
        return self._scheduler.apply(event)

    def close(self) -> None:
        if self._planting is not None:
            self._planting.close()
            self._planting = None


def choose_target(
    *,
    nomad: str | None = None,
    fault: str | None = None,
    target: str | None = None,
    notify: Callable[[str], None] = lambda message: None,
) -> TargetChoice:
    """`fault` may name several, with commas between."""
    if sum(map(bool, (nomad, fault, target))) > 1:
        raise InputError("--nomad, --fault and --target each choose the target; give only one")
    faults = (
        tuple(dict.fromkeys(name.strip().lower() for name in fault.split(","))) if fault else ()
    )
    patches_of(faults)  # which refuses a name that it does not know
    binary = find_binary(nomad, notify) if nomad else None
    if binary and not RELEASES[0].since <= binary.version <= LAST_KNOWN:
        nearest = ".".join(map(str, max(RELEASES[0].since, min(binary.version, LAST_KNOWN))))
        notify(
            f"{binary.label} is outside the table of releases, and is judged as {nearest} is. "
            "A finding may be a change that was made on purpose."
        )
    return TargetChoice(binary, faults, target)
