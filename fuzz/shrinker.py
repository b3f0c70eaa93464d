"""Shrinking a hit to a minimal scenario, and confirming it, even on a target that varies."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice

from allocheck.checks.findings import Finding, recorded
from allocheck.checks.judge import Judge
from allocheck.fuzz.simplify import (
    Scenario,
    folded,
    plainer,
    shorter,
    without_features,
    without_pairs,
)

CONFIRMING_REPLAYS = 5
_MOST_REPLAYS = 40  # a fault that shows one time in twenty is then seen seven times in eight
_MOST_TRIES = 20


class _OutOfTime(Exception):
    pass


class Shrinker:
    def __init__(self, judge: Judge, hit: Finding, has_time: Callable[[], bool]) -> None:
        self._judge, self._has_time = judge, has_time
        self.best = hit
        self._tries = 1
        self._rejected: dict[str, int] = {}  # how often each candidate has been tried

    def shrink(self, others: Sequence[Finding] = ()) -> Finding:
        """`others` are further hits of the same cause, in case this one hardly ever repeats."""
        try:
            if self._start_from(self.best, *others):
                while self._round():
                    pass
                return replace(self.best, shrunk=True)
        except _OutOfTime:
            pass
        return self.best

    def _start_from(self, *hits: Finding) -> bool:
        for _ in range(_MOST_TRIES):
            for hit in hits:
                if self._shows(hit.events):
                    self.best = replace(self.best, original_events=hit.original_events)
                    return True
        return False

    def _round(self) -> bool:
        start = self.best.events
        for candidates in (shorter, without_features, folded, plainer, shorter, without_pairs):
            self._calibrate()
            self._exhaust(candidates)
        return self.best.events != start

    def _calibrate(self) -> None:
        """Try each candidate often enough to see, most times, a fault as shy as this one."""
        if self._judge.target.deterministic:
            return
        hits = replays = 0
        while hits < 3 and replays < _MOST_TRIES:
            hits += self._shows(self.best.events)
            replays += 1
        self._tries = (
            1 if hits == replays else min(_MOST_TRIES, math.ceil(2 * replays / (hits or 1)))
        )

    def _exhaust(self, candidates: Callable[[Scenario], Iterator[Scenario]]) -> None:
        """After a success, go on from the same position: what came before has just failed."""
        position = 0
        while True:
            for candidate in islice(candidates(self.best.events), position, None):
                if self._accepts(candidate):
                    break
                position += 1
            else:
                return

    def _accepts(self, candidate: Scenario) -> bool:
        key, earlier = repr(candidate), self.best
        # A fault that shows every time is not traded for a shorter one that shows by luck.
        twice = self._tries == 1 and not self._judge.target.deterministic
        while self._rejected.get(key, 0) < self._tries:
            try:
                if self._shows(candidate) and (not twice or self._shows(candidate)):
                    earlier = self.best
                    return True
            finally:
                self.best = earlier
            self._rejected[key] = self._rejected.get(key, 0) + 1
        return False

    def _shows(self, events: Scenario) -> bool:
        if not self._has_time():
            raise _OutOfTime
        # A second look is slow. What shows only without one fails the confirmation.
        run = self._judge.play(events, look_twice=False)
        if violation := run.violation(self.best.id):
            self.best = replace(self.best, **recorded(run, violation, self._judge.target))
        return violation is not None


def confirm(judge: Judge, finding: Finding, has_time: Callable[[], bool]) -> Finding:
    """Replay it alone on a fresh target. One that misses is replayed more, to learn its rate."""
    judge.close()
    hits = replays = 0
    while has_time() and replays < _MOST_REPLAYS:
        hits += judge.play(finding.events).violation(finding.id) is not None
        replays += 1
        if replays >= CONFIRMING_REPLAYS and (hits >= 3 or judge.target.deterministic):
            break
    return replace(finding, reproduced=hits, replays=replays)
