"""One cell of `allocheck faults`: how soon an engine catches a planted fault, and how briefly."""

import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from allocheck.checks.contracts import CONTRACTS
from allocheck.checks.contracts.prover import prove
from allocheck.checks.explore.profiles import PROFILES
from allocheck.checks.explore.run import explore
from allocheck.checks.findings import Finding, provenance_of
from allocheck.checks.judge import Judge
from allocheck.checks.planted import FAULTS
from allocheck.checks.targets.choice import TargetChoice
from allocheck.fuzz.engines.atheris_search import AtherisSearch
from allocheck.fuzz.stats import plainness
from allocheck.fuzz.units import Search
from allocheck.triage.examine import Examine
from allocheck.triage.experiment import within
from allocheck.triage.hits import Hit

ENGINES = ("random", "hypothesis", "atheris", "explore", "prove")
_Outcome = tuple[list[Finding], int]  # with the steps that they took


@dataclass(frozen=True)
class Catch:
    fault: str
    engine: str
    rule: str | None  # None for a miss
    steps: int  # until it was caught: judged steps, transitions, or contracts
    events: int | None  # of the shrunk scenario
    seconds: float


@dataclass(frozen=True)
class Hunt:
    """One engine on one fault. It searches for a broken promise, and only when time is up does it
    settle for mere disagreement with the reference."""

    fault: str
    engine: str
    seed: int
    seconds: float
    settles: bool = False  # for mere disagreement, at once; Atheris never does

    def run(self, judge: Judge, cancelled: Callable[[], bool]) -> Catch:
        target, started = TargetChoice(faults=(self.fault,)), time.monotonic()
        hunt = {"explore": self._explore, "prove": self._prove}.get(self.engine, self._fuzz)
        findings, steps = hunt(target, cancelled)
        seconds = time.monotonic() - started
        if not findings:
            return Catch(self.fault, self.engine, None, steps, None, seconds)
        best = min(findings, key=plainness)
        if not best.shrunk:
            with closing(target.open()) as faulty:
                unit = Examine(Hit.of(best), 60, confirms=False)
                best = unit.run(faulty, cancelled).finding or best
        events = len(best.events) or None
        return Catch(self.fault, self.engine, best.violation.rule, steps, events, seconds)

    def _fuzz(self, target: TargetChoice, cancelled: Callable[[], bool]) -> _Outcome:
        provenance = provenance_of(target, self.engine, self.seed)
        with tempfile.TemporaryDirectory() as folder, closing(target.open()) as judge:
            unit: Search | AtherisSearch
            if self.engine == "atheris":
                unit = AtherisSearch(target, provenance, Path(folder, "corpus"), 0, self.seconds)
            else:
                unit = Search(provenance, range(10**9), self.seconds, True, self.settles)
            stats = unit.run(judge, cancelled)
        hit = stats.plainest_hit()
        return [hit.finding] if hit else [], stats.steps

    def _explore(self, target: TargetChoice, cancelled: Callable[[], bool]) -> _Outcome:
        """All default profiles together, a level deeper each round, since time is short."""
        findings: list[Finding] = []
        transitions, has_time = 0, within(self.seconds, cancelled)
        profiles = sorted((it for it in PROFILES if not it.interleaved), key=lambda it: it.nodes)
        for depth in range(1, max(profile.depth for profile in profiles) + 1):
            for profile in (each for each in profiles if depth <= each.depth):
                explored = explore(replace(profile, depth=depth), target, has_time)
                findings += explored.findings
                transitions += explored.transitions
                if any(not each.violation.is_disagreement for each in findings):
                    return findings, transitions
        return findings, transitions

    def _prove(self, target: TargetChoice, cancelled: Callable[[], bool]) -> _Outcome:
        """Only contracts on the faulty module can change their verdict."""
        modules = {patch.target.partition(":")[0] for patch in FAULTS[self.fault].patches}
        bearing = [
            it for it in CONTRACTS.values() if modules & {t.partition(":")[0] for t in it.on}
        ]
        functions = {patch.target for patch in FAULTS[self.fault].patches}
        bearing.sort(key=lambda it: functions.isdisjoint(it.on))
        for number, contract in enumerate(bearing, 1):
            if finding := prove(contract.name, target, self.seconds).finding:
                return [finding], number
        return [], len(bearing)
