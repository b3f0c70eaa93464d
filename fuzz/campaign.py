"""A campaign: one run of `allocheck fuzz`. It keeps the workers busy, and yields what they find.

First it replays earlier findings and runs the canary. Then, until its time is up, it hands out
stretches of search, and examinations of their hits. (A hit is a raw violation. Examining it means
shrinking and confirming it, which makes it a finding.) In the grace period that follows, it
examines the hits that are left, and minimises the corpus.
"""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Any

from allocheck.errors import TargetError
from allocheck.fuzz.engines.atheris_corpus import Minimise
from allocheck.fuzz.pool import Workers
from allocheck.fuzz.searches import AnySearch, Options, Searches
from allocheck.fuzz.stats import Stats
from allocheck.fuzz.units import Canary
from allocheck.fuzz.worker import WorkerLost
from allocheck.triage.backlog import Backlog, Urgency
from allocheck.triage.catalogue import causes_in
from allocheck.triage.examine import Examine, Examined
from allocheck.triage.grouping import Found, Groups, Merged
from allocheck.triage.hits import Hit
from allocheck.triage.replay import Recheck, Rechecked

_LEAST_GRACE_S = 60
_CLOSING_S = 8  # kept back from the grace, for the last replay and for ending the servers
_LONGEST_UNIT_S = 240  # so that a hung worker is noticed
_LONGEST_NAMING_S = 60  # most take a few seconds, and many may be waiting
_LEAST_EXAMINATION_S, _MOST_TURNS_IN_GRACE = 20, 4
# Of the workers' time while the search runs: for all examinations, and for those that can wait.
_EXAMINING_SHARE, _SAMPLING_SHARE = 0.5, 0.2
# Of the workers at any moment. It is small, since the grace period is all for examinations.
_EXAMINERS = 0.25
# Naming a catalogued fault is quick, and must not wait for slow examinations. But a search yields
# most at its start, so this begins only after its first half, or its first minute.
_EXAMINERS_WITH_NAMING, _LONGEST_START_S = 0.5, 60
_MOST_FAILURES_IN_A_ROW = 5  # for each worker; past that, the campaign cannot run
_Unit = AnySearch | Minimise | Examine | Recheck | Canary
_News = Found | Merged | Rechecked


@dataclass(frozen=True)
class Progress:
    """Yielded several times a second."""

    stats: Stats
    seconds: float  # of search alone
    searching: bool


class Campaign:
    def __init__(self, options: Options, workers: Workers, interrupted: Callable[[], bool]) -> None:
        self._options, self._workers, self._interrupted = options, workers, interrupted
        self.stats, self.seconds = Stats(), 0.0
        self.groups = Groups(options.baseline, causes_in(options.target.nomad_version))
        self.canary_found: bool | None = None
        self._backlog, self.searches = Backlog(), Searches(options)
        self._backlog.explain_by(self.groups.present, self.groups.unseen)
        self._examining_s = 0.0
        self._first: list[_Unit] = [Recheck(it, _LONGEST_UNIT_S) for it in options.earlier]
        self._first.append(Canary(options.seed))
        self._running: dict[Future[Any], tuple[_Unit, float]] = {}  # with when it began
        self._started, self._failures = 0.0, 0
        self.has_enough = False  # set from outside, it ends the campaign with no further finding

    def run(self) -> Iterator[_News | Progress]:
        self._started = time.monotonic()
        while self._fill():
            done, _ = wait(self._running, timeout=0.2, return_when=FIRST_COMPLETED)
            for future in done:
                unit, began = self._running.pop(future)
                if isinstance(unit, AnySearch) or not self.has_enough:
                    yield from self._take(unit, future, time.monotonic() - began)
            yield Progress(self.stats, self.seconds, self._searching())
        self.searches.corpus.minimise()
        for hit in takewhile(lambda _: not self.has_enough, self._backlog.left_over()):
            self.groups.found_after_s.setdefault(hit.finding.id, hit.at_s)
            yield Found(hit.finding)
        self.stats.mishaps.update(self._workers.mishaps())

    def _is_ending(self) -> bool:
        return self.has_enough or self._interrupted()

    def _searching(self) -> bool:
        options = self._options
        has_steps = not options.steps or self.stats.steps < options.steps
        if self._is_ending() or self.searches.is_exhausted or not has_steps:
            return False
        # However short the time, and however long the replays took, some searching is done.
        return time.monotonic() - self._started < options.seconds or not self.searches.units

    def _fill(self) -> bool:
        """Give each idle worker a unit, and say whether any is at work."""
        if self._is_ending():
            self._workers.cancel()
        while len(self._running) < self._workers.size and (unit := self._next_unit()):
            self._running[self._workers.submit(unit)] = unit, time.monotonic()
        return bool(self._running)

    def _next_unit(self) -> _Unit | None:
        if self._is_ending():
            return None
        if self._first:
            return self._first.pop(0)
        elapsed_s = time.monotonic() - self._started
        examining = [it.hit for it, _ in self._running.values() if isinstance(it, Examine)]
        choose = self._during_search if self._searching() else self._during_grace
        return choose(elapsed_s, examining)

    def _during_search(self, elapsed_s: float, examining: list[Hit]) -> _Unit:
        left_s = max(1, self._options.seconds - elapsed_s)
        if hit := self._affordable_hit(elapsed_s, examining):
            return self._examination(hit, left_s + _LEAST_GRACE_S - _CLOSING_S)
        running = [it for it, _ in self._running.values() if isinstance(it, AnySearch)]
        seconds = min(left_s, _LONGEST_UNIT_S)
        return self.searches.next(elapsed_s, seconds, running, self.stats, self.groups.present)

    def _during_grace(self, elapsed_s: float, examining: list[Hit]) -> _Unit | None:
        searched_s = min(self.seconds, self._options.seconds)
        grace_s = max(_LEAST_GRACE_S, searched_s / 2)
        left_s = searched_s + grace_s - _CLOSING_S - elapsed_s
        if left_s <= 0:
            return None
        # Hits that can wait get only the start of the grace, since they may lead to urgent ones.
        may_sample = elapsed_s < searched_s + min(grace_s / 3, searched_s)
        least = Urgency.FOLLOWER if may_sample else Urgency.DISAGREEMENT
        share = min(1, self._workers.size / max(1, self._backlog.owed()))
        if hit := self._backlog.take(least, examining):
            # Many short examinations would each spend their time on getting started.
            seconds = max(left_s * share, grace_s / _MOST_TURNS_IN_GRACE, _LEAST_EXAMINATION_S)
            return self._examination(hit, min(seconds, left_s))
        return None if self._running else self.searches.last_unit(left_s)

    def _examination(self, hit: Hit, seconds: float) -> Examine:
        names_first = self._options.names_first
        most_s = _LONGEST_NAMING_S if names_first and hit.naming == "due" else _LONGEST_UNIT_S
        return self.groups.unit(hit, min(seconds, most_s), names_first=names_first)

    def _affordable_hit(self, elapsed_s: float, examining: list[Hit]) -> Hit | None:
        """One that earns a worker now. Hits never use up the search."""
        size = self._workers.size
        spent = self._examining_s / max(1, size * elapsed_s)
        has_started = elapsed_s >= min(self._options.seconds / 2, _LONGEST_START_S)
        most = int(size * (_EXAMINERS_WITH_NAMING if has_started else _EXAMINERS))
        if len(examining) >= max(1, most) or spent > _EXAMINING_SHARE:
            return None
        if sum(it.naming != "due" for it in examining) >= size * _EXAMINERS:
            return self._backlog.take_to_name(examining)
        may_sample = spent < _SAMPLING_SHARE and len(examining) < max(1, size * _SAMPLING_SHARE)
        least = Urgency.FOLLOWER if may_sample else Urgency.DISAGREEMENT
        return self._backlog.take(least, examining)

    def _take(self, unit: _Unit, future: "Future[Any]", seconds: float) -> Iterator[_News]:
        """Take in a finished unit. If its worker or server failed, queue what must be redone."""
        self._examining_s += seconds * isinstance(unit, Examine)
        try:
            result = future.result()
        except TargetError as error:
            # A real server can fail by mishap; a scheduler in the process fails the same way again.
            if not (isinstance(error, WorkerLost) or self._options.target.nomad):
                raise
            self._first += [unit] * isinstance(unit, Canary | Recheck)
            if isinstance(unit, Examine):
                self._backlog.resume(unit.hit)
            # A second interrupt ends the workers on purpose.
            result = Stats(mishaps=Counter([] if self._interrupted() else [str(error)]))
        if isinstance(result, Stats):
            self._count(result)
            if isinstance(unit, AnySearch):
                self.searches.finished(unit, seconds, result)
        elif isinstance(unit, Canary):
            self.canary_found = result
        elif isinstance(result, Rechecked):
            yield result
            if result.shows and self.groups.restore(result.finding):
                self._backlog.resume(Hit.of(result.seen))
        elif isinstance(unit, Examine):
            yield from self._learn(unit.hit, result)
        self._backlog.explain_by(self.groups.present, self.groups.unseen)

    def _learn(self, hit: Hit, result: Examined) -> Iterator[Found | Merged]:
        if result.finding and result.cause:
            self._backlog.answered(hit)
            for news in self.groups.record(hit, result):
                if isinstance(news, Found) and self.groups.is_only_named(news.finding):
                    self._backlog.shrink_later(replace(Hit.of(news.finding), at_s=hit.at_s))
                yield news
        elif result.finding and result.is_unmatched:
            self._backlog.add([replace(Hit.of(result.finding), at_s=hit.at_s, naming="failed")], 1)
        elif result.finding:
            further = Hit.of(result.finding)
            naming = "" if hit.naming == "due" else hit.naming  # it needs more time than that has
            further = replace(further, at_s=hit.at_s, tries=hit.tries, naming=naming)
            self._backlog.resume(further, has_vanished=result.has_vanished)

    def _count(self, stats: Stats) -> None:
        self._failures = self._failures + 1 if stats.mishaps and not stats.steps else 0
        if self._failures >= _MOST_FAILURES_IN_A_ROW * self._workers.size:
            raise TargetError(f"{next(iter(stats.mishaps))}, again and again")
        self.stats.add(stats)
        self.seconds = time.monotonic() - self._started
        for bucket, hits in stats.hits.items():
            timed = (replace(it, at_s=round(self.seconds, 1)) for it in hits)
            self._backlog.add(timed, stats.hit_counts[bucket])
