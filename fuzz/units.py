"""Units of work. Each is plain data with a `run` method, so any worker can take it.

`Search` plays scenarios for a while, for any engine but Atheris. That needs a child process, so
its unit is with that engine.
"""

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Protocol, TypeVar

from allocheck.checks.findings import VETTED, Provenance
from allocheck.checks.judge import Judge, Run
from allocheck.checks.planted import FAULTS
from allocheck.checks.targets.choice import TargetChoice
from allocheck.errors import InputError, TargetError
from allocheck.fuzz.engines.lookahead import Lookahead
from allocheck.fuzz.engines.play import play_generated
from allocheck.fuzz.generator import Generator, generate
from allocheck.fuzz.generator.source import RandomSource
from allocheck.fuzz.guidance.corpus import Text
from allocheck.fuzz.guidance.marks import Guide
from allocheck.fuzz.guidance.vetted import steady_run
from allocheck.fuzz.stats import Stats
from allocheck.nomad.target import NomadTarget
from allocheck.target import Feature
from allocheck.triage.experiment import within
from allocheck.triage.identity import Cause
from allocheck.triage.scenario_file import parse_scenario
from allocheck.triage.situations import Situations
from allocheck.triage.walk import Scenario

_Result_co = TypeVar("_Result_co", covariant=True)


class Unit(Protocol[_Result_co]):
    def run(self, judge: Judge, cancelled: Callable[[], bool]) -> _Result_co: ...


@dataclass(frozen=True)
class Search:
    """Play some of a seed's scenarios, drawn by the engine that `provenance` names."""

    provenance: Provenance
    scenarios: range
    seconds: float
    stops: bool = False  # at the first broken promise
    settles: bool = False  # if so, at mere disagreement too
    causes: tuple[Cause, ...] = ()  # which the target is known to have
    features: frozenset[Feature] = frozenset()  # on in every scenario
    generator: Generator | None = None  # in place of the usual one
    given: tuple[Text, ...] = ()  # played first, as they are
    guide: Guide | None = None
    met: Situations | None = None  # by the scenarios that came before these in their series

    def run(self, judge: Judge, cancelled: Callable[[], bool]) -> Stats:
        stats, has_time, seed = Stats(), within(self.seconds, cancelled), self.provenance.seed
        known = set(self.guide.known if self.guide else ())

        def goes_on(run: Run) -> bool:
            stats.count(run, judge, self.provenance, self.causes)
            target = judge.target
            blocks = target.coverage() if isinstance(target, NomadTarget) else frozenset()
            stats.blocks |= blocks
            if self.given and self.guide and blocks & self.guide.changed:
                stats.reaching.append(stats.played[-1])
            if self.guide and not (entry := self.guide.entry(run, blocks)).marks <= known:
                known.update(entry.marks)
                stats.entries.append(entry)
            is_done = (self.settles and stats.hits) or (self.stops and stats.has_news(()))
            return has_time() and not is_done

        if self.provenance.engine == "hypothesis":
            from allocheck.fuzz.stateful.search import run_machine  # Hypothesis is slow to import

            machine_seed = seed << 32 | self.scenarios.start
            run_machine(judge, machine_seed, len(self.scenarios), goes_on, self.features)
            return stats
        refusal = None
        for play in self._plays(judge, stats):
            try:
                if not goes_on(play()):
                    break
            except InputError as error:
                if not (self.given or self.generator):
                    raise
                refusal = error  # a stored or varied scenario may use what this target lacks
            except TargetError as error:
                if not judge.target.external:
                    raise
                judge.close()  # a server that hangs, or dies with no panic, is replaced: no finding
                stats.count_mishap(error)
                if not has_time():
                    break
        if refusal and not (stats.steps or self.given or self.guide or self.scenarios.start):
            raise refusal  # then it is the user's own scenario that has it
        return stats

    def _plays(self, judge: Judge, stats: Stats) -> Iterator[Callable[[], Run]]:
        def replay(given: Text, events: Scenario) -> Run:
            is_vetted = self.provenance.engine == VETTED
            play = partial(judge.play, events, to_the_end=not is_vetted, expected=given.breaks)
            run = first = play()
            if is_vetted and first.violations:
                run = steady_run(first, play)
                rare = {it.rule for it in first.violations} - {it.rule for it in run.violations}
                stats.rare += ((rule, events) for rule in sorted(rare))
            stats.played.append(given.source)
            return run

        for given in self.given:
            yield partial(replay, given, parse_scenario(given.text, given.source))
        seed = self.provenance.seed
        generator = self.generator or partial(generate, always=self.features)
        if judge.target.external and not self.generator:
            stats.met = dict(self.met or {})
            generator = Lookahead(self.features, stats.met).generate
        for number in self.scenarios:
            yield partial(play_generated, judge, RandomSource(seed, number), generator)


@dataclass(frozen=True)
class Canary:
    """Search for a planted fault, to show that the search is not blind. Gives whether it was found,
    or None if it was cancelled."""

    seed: int
    fault: str = "speculative-commit"
    scenarios: int = 200  # about one in three shows it
    seconds: float = 600

    def run(self, judge: Judge, cancelled: Callable[[], bool]) -> bool | None:
        if not judge.target.external:
            judge.close()  # which lifts the faults that are planted in it
        with closing(TargetChoice(faults=(self.fault,)).open()) as faulty:
            for number in range(self.scenarios):
                run = play_generated(faulty, RandomSource(self.seed, -1 - number))
                if run.violation(FAULTS[self.fault].rule):
                    return True
                if cancelled():
                    return None
        return False
