"""Which target to judge, as plain data that can be sent to a worker and stored with a finding."""

import shlex
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace

from allocheck.adapter import Adapter
from allocheck.checks.invariants import Invariant, invariant_rules
from allocheck.checks.judge import Judge
from allocheck.checks.planted import patches_of
from allocheck.checks.planted.patches import patched
from allocheck.checks.rules import RULES, RULES_BY_ID, UNSCORED_RULES, rules_named
from allocheck.checks.targets.bookkeeper import Bookkeeper
from allocheck.checks.targets.following import Follower
from allocheck.checks.targets.foreign import Foreign
from allocheck.checks.targets.indexes import IndexChecked
from allocheck.checks.targets.loading import Function, calling, load_factory, name_of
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
    invariants: tuple[Invariant, ...] = ()
    made_by: Function | None = None  # the factory itself, where a program gave it
    more_rules: str = ""  # as `--rules` gave them, if they go beyond the target's usual ones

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
        invariants = (it if isinstance(it, str) else name_of(it) for it in self.invariants)
        given |= {"--rules": self.more_rules, "--invariants": ",".join(invariants)}
        return " ".join(f"{flag} {shlex.quote(value)}" for flag, value in given.items() if value)

    def open(self, choices: Sequence[str] | None = None) -> Judge:
        """`choices` are a model checker's, for the implementation and the reference to follow."""
        target: Target
        reference: Target | None = None
        rules = RULES
        if self.nomad or self.factory:
            target = NomadTarget(self.nomad) if self.nomad else self._users_own()
        elif choices is None:
            target, reference = _Planted(Implementation, self.faults), Reference()
        else:
            target = _Planted(lambda: IndexChecked(choose=Follower(choices)), self.faults)
            reference = _Planted(lambda: Reference(choose=Follower(choices)), ())
            rules = UNSCORED_RULES
        own = invariant_rules(self.invariants, lambda: adapter_of(target))
        return Judge(target, reference, (*rules, *own), self.skipped)

    def _users_own(self) -> Target:
        factory = self.made_by or load_factory(self.factory or "")
        with calling("factory"):
            made = factory()
        return Bookkeeper(factory, made) if isinstance(made, Adapter) else Foreign(made)

    def held_to(self, rules: Iterable[str] = (), skipped: Iterable[str] = ()) -> "TargetChoice":
        """Each word is a rule, a family or a set. With no `rules`, it gets its usual ones."""
        usual, words = frozenset(RULES_BY_ID), list(filter(None, rules))
        if self.factory or self.invariants:  # opening it also shows a mistake in either at once
            with closing(self.open()) as judge:
                if isinstance(judge.target, Bookkeeper):
                    usual = rules_named(("safety", "liveness"), "")
        chosen = rules_named(words, "--rules") if words else usual
        if not (chosen := chosen - rules_named(skipped, "--skip-rules")):
            raise InputError("--rules and --skip-rules leave no rule to judge by")
        more_rules = "" if chosen <= usual else ",".join(words)
        return replace(self, skipped=frozenset(RULES_BY_ID) - chosen, more_rules=more_rules)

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


def adapter_of(target: Target) -> object:
    """The user's own object behind a target, if there is one."""
    return target.inner if isinstance(target, Bookkeeper | Foreign) else None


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
    target: Function | str | None = None,
    invariants: Iterable[Invariant] = (),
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
    choice = TargetChoice(binary, faults, invariants=tuple(filter(None, invariants)))
    if callable(target):
        return replace(choice, factory=name_of(target), made_by=target)
    if not isinstance(target, str | None):
        raise InputError(f"the target is {target!r}; give its class, or a function that makes one")
    return replace(choice, factory=target)
