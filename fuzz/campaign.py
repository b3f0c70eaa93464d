"""A campaign: search on several workers, and refine one finding for each cause as it appears."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from allocheck.checks.findings import Finding, provenance_of
from allocheck.checks.targets import TargetChoice
from allocheck.fuzz.coverage import CoverageSearch, Minimise
from allocheck.fuzz.own import OwnJobs
from allocheck.fuzz.pool import Workers
from allocheck.fuzz.refining import Refinery
from allocheck.fuzz.shares import Shares
from allocheck.fuzz.slot import WorkerLost
from allocheck.fuzz.tally import Tally
from allocheck.fuzz.work import Canary, Recheck, Rechecked, Refine, Search
from allocheck.spec.errors import TargetError

_EARLY_S = 60
_LEAST_GRACE_S = 60
_CLOSING_S = 8  # kept back from the grace, for the last replay and for ending the servers
_LONGEST_UNIT_S = 240  # so that a hung worker is noticed
_MOST_FAILURES_IN_A_ROW = 5  # a worker; then it is no mishap, and the campaign cannot run
_Unit = Search | CoverageSearch | Minimise | Refine | Recheck | Canary


@dataclass(frozen=True)
class Options:
    target: TargetChoice
    seed: int
    seconds: float
    engines: tuple[str, ...]
    corpus: Path
    steps: int | None = None  # ends the search early, once this many are judged
    earlier: Sequence[Finding] = ()  # replayed first
    own: OwnJobs | None = None  # in place of generated jobs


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
    def __init__(self, options: Options, workers: Workers, interrupted: Callable[[], bool]) -> None:
        self._options, self._workers, self._interrupted = options, workers, interrupted
        self.tally, self.seconds = Tally(), 0.0
        self.found_after_s: dict[str, float] = {}
        self.canary_found: bool | None = None
        self._refinery, self._shares = Refinery(self.tally.hits), Shares(options.engines)
        self._first: list[_Unit] = [Recheck(it, _LONGEST_UNIT_S) for it in options.earlier]
        self._first.append(Canary(options.seed))
        self._running: dict[Future[Any], tuple[_Unit, float]] = {}  # with when it began
        self._started, self._next_scenario, self._failures = 0.0, 0, 0
        self._corpus_has_grown = False

    def run(self) -> Iterator[Found | Rechecked | Progress]:
        self._started = time.monotonic()
        while self._fill():
            done, _ = wait(self._running, timeout=0.2, return_when=FIRST_COMPLETED)
            for future in done:
                unit, began = self._running.pop(future)
                if isinstance(unit, Search | CoverageSearch):
                    self._shares.book(unit.provenance.engine, time.monotonic() - began)
                yield from self._take(unit, future)
            yield Progress(self.tally, self.seconds, self._searching())
        self.tally.mishaps.update(self._workers.mishaps())

    def _searching(self) -> bool:
        options = self._options
        if self._interrupted() or (options.steps and self.tally.steps >= options.steps):
            return False
        # However short the time, and however long the replays took, some searching is done.
        return time.monotonic() - self._started < options.seconds or not self._next_scenario

    def _fill(self) -> bool:
        """Give each idle worker a unit, and say whether any is at work."""
        if self._interrupted():
            self._workers.cancel()
        while len(self._running) < self._workers.size and (unit := self._next_unit()):
            self._running[self._workers.submit(unit)] = unit, time.monotonic()
        return bool(self._running)

    def _next_unit(self) -> _Unit | None:
        if self._interrupted():
            return None
        if self._first:
            return self._first.pop(0)
        options, elapsed_s, size = (
            self._options,
            time.monotonic() - self._started,
            self._workers.size,
        )
        units = [unit for unit, _ in self._running.values()]
        refining = {unit.hits[0].id for unit in units if isinstance(unit, Refine)}
        waiting = self._refinery.waiting(refining)
        if self._searching():
            left_s = max(1, options.seconds - elapsed_s)
            # Half the workers at most leave the search, and fewer while it finds the most.
            is_early = elapsed_s < min(_EARLY_S, options.seconds / 2)
            if waiting and len(refining) < min(size // 2, max(1, size // 6) if is_early else size):
                seconds = min(left_s + _LEAST_GRACE_S - _CLOSING_S, _LONGEST_UNIT_S)
                return self._refinery.unit(waiting[0], seconds)
            busy = Counter(
                it.provenance.engine for it in units if isinstance(it, Search | CoverageSearch)
            )
            return self._search(
                self._shares.next_engine(elapsed_s, busy), min(left_s, _LONGEST_UNIT_S)
            )
        searched_s = min(self.seconds, options.seconds)
        left_s = searched_s + max(_LEAST_GRACE_S, searched_s / 2) - _CLOSING_S - elapsed_s
        if left_s > 0 and waiting:
            share = min(1, size / self._refinery.rivals(waiting))
            return self._refinery.unit(waiting[0], min(left_s * share, _LONGEST_UNIT_S))
        if left_s > 0 and self._corpus_has_grown and not units:
            self._corpus_has_grown = False
            return Minimise(options.corpus, left_s)
        return None

    def _search(self, engine: str, seconds: float) -> Search | CoverageSearch:
        options, first = self._options, self._next_scenario
        provenance = provenance_of(options.target, engine, options.seed)
        # Some seconds' worth. Hypothesis starts small, and needs longer to get going.
        # On Nomad only a share is played, and the first are few, so that findings show soon.
        on_nomad = 4 if options.own else 6 if first < 288 else 24
        in_process = 200 if engine == "hypothesis" else 50
        self._next_scenario += on_nomad if options.target.nomad else in_process
        if engine != "atheris":
            return Search(provenance, range(first, self._next_scenario), seconds, own=options.own)
        self._corpus_has_grown = True
        known, steps = (
            frozenset(self._refinery.findings),
            options.steps and options.steps - self.tally.steps,
        )
        return CoverageSearch(
            options.target, provenance, options.corpus, first, seconds, known, steps
        )

    def _take(self, unit: _Unit, future: "Future[Any]") -> Iterator[Found | Rechecked]:
        try:
            result = future.result()
        except TargetError as error:
            # A real server can fail by mishap; a scheduler in the process fails the same way again.
            if not (isinstance(error, WorkerLost) or self._options.target.nomad):
                raise
            self._first += [unit] * isinstance(unit, Canary | Recheck)
            result = Tally(mishaps=Counter([str(error)]))
        if isinstance(unit, Canary) and not isinstance(result, Tally):
            self.canary_found = result
        elif isinstance(result, Rechecked):
            if result.shows:
                self._refinery.settle(result.finding)
            yield result
        elif isinstance(result, Finding) and self._refinery.offer(result):
            yield Found(result)
        elif isinstance(result, Tally):
            yield from self._count(result)

    def _count(self, tally: Tally) -> Iterator[Found]:
        self._failures = self._failures + 1 if tally.mishaps and not tally.steps else 0
        if self._failures >= _MOST_FAILURES_IN_A_ROW * self._workers.size:
            raise TargetError(f"{next(iter(tally.mishaps))}, again and again")
        self.tally.add(tally)
        self.seconds = time.monotonic() - self._started
        for finding in (hits[0] for hits in tally.hits.values()):
            self.found_after_s.setdefault(finding.id, round(self.seconds, 1))
            if self._refinery.offer(finding):
                yield Found(finding)
