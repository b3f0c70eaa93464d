"""A campaign: search on several workers, and refine one finding for each cause as it appears."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from allocheck.checks.findings import Finding, provenance_of
from allocheck.checks.targets import TargetChoice
from allocheck.fuzz.coverage import CoverageSearch, Minimise
from allocheck.fuzz.pool import Pool, result_of
from allocheck.fuzz.tally import Tally
from allocheck.fuzz.work import Refine, Search

_LEAST_GRACE_S = 60
_CLOSING_S = 8  # kept back from the grace, for the last replay and for ending the servers
_SHORT_ENOUGH = 6  # a longer result may be a local minimum, and earns a try from other hits
_MOST_REFINEMENTS = 3
_LONGEST_REFINEMENT_S = 240
_COVERAGE_STRETCH_S = 300  # each one starts by replaying the corpus, so they are long
_Unit = Search | CoverageSearch | Minimise | Refine


@dataclass(frozen=True)
class Options:
    target: TargetChoice
    seed: int
    seconds: float
    workers: int
    engine: str
    corpus: Path
    steps: int | None = None  # ends the search early, once this many are judged


@dataclass(frozen=True)
class Found:
    """A new cause, or a better scenario for one."""

    finding: Finding


@dataclass(frozen=True)
class Progress:
    tally: Tally
    seconds: float  # of search alone
    searching: bool


class Campaign:
    def __init__(self, options: Options, interrupted: Callable[[], bool] = lambda: False) -> None:
        self._options, self._interrupted = options, interrupted
        self._provenance = provenance_of(options.target, options.engine, options.seed)
        self.tally = Tally()
        self.findings: dict[str, Finding] = {}
        self.found_after_s: dict[str, float] = {}
        self.seconds = 0.0
        self._started = 0.0
        self._next_scenario = 0
        self._corpus_to_minimise = options.engine == "atheris"
        self._running: dict[Future[Any], _Unit] = {}
        self._refinements: Counter[str] = Counter()

    def run(self) -> Iterator[Found | Progress]:
        options = self._options
        self._started = time.monotonic()
        pool = Pool(options.target, options.workers)
        try:
            while self._fill(pool):
                done, _ = wait(self._running, timeout=0.2, return_when=FIRST_COMPLETED)
                for future in done:
                    del self._running[future]
                    yield from self._take(result_of(future))
                yield Progress(self.tally, self.seconds, self._searching())
        finally:
            pool.close()

    def _searching(self) -> bool:
        options = self._options
        if self._interrupted() or (options.steps and self.tally.steps >= options.steps):
            return False
        return time.monotonic() - self._started < options.seconds

    def _fill(self, pool: Pool) -> bool:
        """Give each idle worker a unit, and say whether any is at work."""
        if self._interrupted():
            pool.cancel()
        while len(self._running) < self._options.workers and (unit := self._next_unit()):
            self._running[pool.submit(unit)] = unit
        return bool(self._running)

    def _next_unit(self) -> _Unit | None:
        options, now = self._options, time.monotonic()
        refining = {unit.hits[0].id for unit in self._running.values() if isinstance(unit, Refine)}
        waiting = [it for it in self.findings if it not in refining and self._needs_refining(it)]
        waiting.sort(key=self._refinements.__getitem__)
        if self._searching():
            # Half the workers at most leave the search.
            left_s = self._started + options.seconds - now
            if len(refining) < options.workers // 2 and waiting:
                seconds = min(left_s + _LEAST_GRACE_S - _CLOSING_S, _LONGEST_REFINEMENT_S)
                return self._refine(waiting[0], seconds)
            return self._search(left_s)
        searched_s = min(self.seconds, options.seconds)
        grace_s = max(_LEAST_GRACE_S, searched_s / 2) - _CLOSING_S
        left_s = self._started + searched_s + grace_s - now
        if self._interrupted() or left_s <= 0:
            return None
        if not waiting:
            if not self._corpus_to_minimise or self._running:
                return None
            self._corpus_to_minimise = False
            return Minimise(options.corpus, left_s)
        rivals = sum(self._refinements[it] == self._refinements[waiting[0]] for it in waiting)
        return self._refine(waiting[0], left_s * min(1, options.workers / rivals))

    def _search(self, left_s: float) -> Search | CoverageSearch:
        options, first = self._options, self._next_scenario
        # Some seconds' worth. Hypothesis starts small, and needs longer to get going.
        self._next_scenario += (24 if options.target.nomad else 50) * (
            4 if options.engine == "hypothesis" and not options.target.nomad else 1
        )
        if options.engine != "atheris":
            return Search(self._provenance, range(first, self._next_scenario), left_s)
        seconds, known = min(left_s, _COVERAGE_STRETCH_S), frozenset(self.findings)
        steps = options.steps and options.steps - self.tally.steps
        return CoverageSearch(
            options.target, self._provenance, options.corpus, first, seconds, known, steps
        )

    def _needs_refining(self, finding_id: str) -> bool:
        finding = self.findings[finding_id]
        if not (finding.shrunk and finding.reproduced):
            return self._refinements[finding_id] < _MOST_REFINEMENTS
        again = self._refinements[finding_id] < _MOST_REFINEMENTS and self.tally.hits[finding_id]
        return bool(again) and len(finding.events) > _SHORT_ENOUGH

    def _refine(self, finding_id: str, seconds: float) -> Refine:
        """An unfinished shrink goes on from where it was; a finished one starts from other hits."""
        self._refinements[finding_id] += 1
        finding, hits = self.findings[finding_id], self.tally.hits[finding_id]
        resumed = [finding] if finding.reproduced and not finding.shrunk else []
        unit = Refine((*resumed, *hits) or (finding,), seconds)
        if not resumed:
            del hits[:1]
        return unit

    def _take(self, result: Tally | Finding | None) -> Iterator[Found]:
        if result is None:
            return
        if isinstance(result, Tally):
            self.tally.add(result)
            self.seconds = time.monotonic() - self._started
        candidates = (
            [it[0] for it in result.hits.values()] if isinstance(result, Tally) else [result]
        )
        for finding in candidates:
            self.found_after_s.setdefault(finding.id, round(self.seconds, 1))
            known = self.findings.get(finding.id)
            if known is None or _merit(finding) > _merit(known):
                self.findings[finding.id] = finding
                yield Found(finding)


def _merit(finding: Finding) -> tuple[bool, bool, int, bool]:
    return finding.reproduced > 0, finding.replays > 0, -len(finding.events), finding.shrunk
