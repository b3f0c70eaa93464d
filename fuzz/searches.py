"""What a campaign searches next: which engine's turn it is, and with which scenarios."""

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from allocheck.checks.findings import VETTED, Finding, provenance_of
from allocheck.checks.targets.choice import TargetChoice
from allocheck.fuzz.budget import TimeBudget
from allocheck.fuzz.engines.atheris_corpus import Minimise
from allocheck.fuzz.engines.atheris_search import AtherisSearch
from allocheck.fuzz.engines.lookahead import Series
from allocheck.fuzz.generator import Generator
from allocheck.fuzz.generator.mutation import Mutator
from allocheck.fuzz.guidance.corpus import Corpus, Text
from allocheck.fuzz.guidance.favouring import Favouring
from allocheck.fuzz.guidance.marks import Guide, Signal
from allocheck.fuzz.guidance.vetted import vetted_scenarios
from allocheck.fuzz.stats import Stats
from allocheck.fuzz.units import Search
from allocheck.target import Feature
from allocheck.triage.baseline import Baseline
from allocheck.triage.identity import Cause

AnySearch = Search | AtherisSearch
_GIVEN_A_UNIT, _PARENTS_A_UNIT = 4, 4


@dataclass(frozen=True)
class Options:
    """Of a campaign."""

    target: TargetChoice
    seed: int
    seconds: float
    engines: tuple[str, ...]  # the vetted one goes first, and the others then share the time
    corpus: Path  # the folder that holds each engine's own
    steps: int | None = None  # ends the search early, once this many are judged
    earlier: Sequence[Finding] = ()  # replayed first
    generator: Generator | None = None  # in place of the usual one
    baseline: Baseline = field(default_factory=Baseline)
    features: frozenset[Feature] = frozenset()  # on in every scenario
    changed: frozenset[int] = frozenset()  # blocks of the server's code to aim at
    has_base: bool = False  # whether another binary will excuse the findings that it shares
    signals: tuple[Signal, ...] = ("code", "model")  # what guides the guided engine
    packages: tuple[str, ...] = ()  # that Atheris instruments, for a user's own target
    names_first: bool = True  # whether a catalogued fault may be reported before it is shrunk


class Searches:
    def __init__(self, options: Options) -> None:
        self._options = options
        self._shared = tuple(it for it in options.engines if it != VETTED)
        self._budget, self._draw = TimeBudget(self._shared), random.Random(options.seed)
        self.corpus = Corpus(options.corpus / "scenarios", options.changed)
        self._is_guided = "guided" in options.engines
        self._vetted = vetted_scenarios() if VETTED in options.engines else []
        self.vetted_total, self.vetted_played = len(self._vetted), 0
        self._favouring, self._series = Favouring(), Series()
        self._stored = self.corpus.stored() if self._is_guided else []
        self.units = self._next_scenario = self._guided_units = 0
        self._has_atheris_run = False

    @property
    def is_exhausted(self) -> bool:
        return not (self._vetted or self._shared)

    def next(
        self,
        elapsed_s: float,
        seconds: float,
        running: Sequence[AnySearch],
        stats: Stats,
        causes: tuple[Cause, ...],
    ) -> AnySearch:
        """A unit of at most `seconds`. `causes` are those that the target is known to have."""
        options, self.units = self._options, self.units + 1
        # A change gets its share of the time as soon as some scenario is known to reach it.
        is_change_due = self.corpus.reaches_the_change and self.units % 2
        # Variations are not vetted, and would fail a gate on faults that the change did not bring.
        if self._vetted and not (is_change_due and options.has_base):
            if is_change_due:
                first = self._favouring.likeliest(self._vetted, _GIVEN_A_UNIT)
                self._vetted = first + [it for it in self._vetted if it not in first]
            return self._playing(self._vetted, self._unit(VETTED, seconds, causes, 0))
        busy = Counter(it.provenance.engine for it in running)
        engine = "guided" if self._vetted else self._budget.next_engine(elapsed_s, busy)
        if engine == "guided":
            return self._guided(seconds, causes)
        unit = self._fresh(engine, seconds, causes)
        if engine != "atheris":
            return unit
        self._has_atheris_run = True
        return AtherisSearch(
            options.target,
            unit.provenance,
            options.corpus / "atheris",
            unit.scenarios.start,
            seconds,
            met=frozenset(it.symptom for it in stats.hit_counts if not it.after),
            steps=options.steps and options.steps - stats.steps,
            causes=causes,
            features=options.features,
            packages=options.packages,
        )

    def _guided(self, seconds: float, causes: tuple[Cause, ...]) -> Search:
        """Every other unit varies the corpus. The rest play what earlier runs stored, and then
        fresh scenarios."""
        self._guided_units += 1
        if self.corpus.entries and (self._guided_units % 2 or self._vetted):
            parents = tuple(self.corpus.pick(self._draw, _PARENTS_A_UNIT))
            unit = self._unit("guided", seconds, causes, 6 if self._options.target.nomad else 50)
            return replace(unit, generator=Mutator(parents, self._options.features).generate)
        if self._stored:
            return self._playing(self._stored, self._unit("guided", seconds, causes, 0))
        return self._fresh("guided", seconds, causes)

    def _playing(self, waiting: list[Text], unit: Search) -> Search:
        given, waiting[:_GIVEN_A_UNIT] = tuple(waiting[:_GIVEN_A_UNIT]), []
        return replace(unit, given=given)

    def _fresh(self, engine: str, seconds: float, causes: tuple[Cause, ...]) -> Search:
        """Some seconds' worth of new scenarios."""
        unit = partial(self._unit, engine, seconds, causes)
        if not self._options.target.nomad:
            return unit(200 if engine == "hypothesis" else 50)  # it starts small, and needs longer
        if self._options.generator:
            return unit(4)
        if engine not in ("random", "guided"):
            return unit(6 if self._next_scenario < 288 else 24)
        scenarios, met = self._series.take()
        return replace(unit(0), scenarios=scenarios, met=met)

    def _unit(self, engine: str, seconds: float, causes: tuple[Cause, ...], count: int) -> Search:
        options, first = self._options, self._next_scenario
        self._next_scenario += count
        guide = Guide(options.signals, frozenset(self.corpus.frequency), options.changed)
        return Search(
            provenance_of(options.target, engine, options.seed),
            range(first, self._next_scenario),
            seconds,
            causes=causes,
            features=options.features,
            generator=options.generator,
            guide=guide if self._is_guided else None,
        )

    def finished(self, unit: AnySearch, seconds: float, stats: Stats) -> None:
        engine = unit.provenance.engine
        self._budget.charge(engine, seconds)
        if isinstance(unit, Search) and unit.met is not None:
            self._series.give_back(unit.scenarios, stats.met)
        self.vetted_played += len(stats.played) if engine == VETTED else 0
        self.corpus.note_played(stats.played)
        if engine == VETTED and self._options.changed and isinstance(unit, Search):
            for given in (it for it in unit.given if it.source in stats.played):
                self._favouring.learn(given, has_reached=given.source in stats.reaching)
        for entry in stats.entries:
            self.corpus.add(entry, keep_on_disk=engine != VETTED)

    def last_unit(self, seconds: float) -> Minimise | None:
        """Given once, after the search."""
        is_due, self._has_atheris_run = self._has_atheris_run, False
        options = self._options
        code = options.target.factory or "", options.packages
        return Minimise(options.corpus / "atheris", seconds, *code) if is_due else None
