"""Asking a target whether a breach still shows in a changed scenario.

A real scheduler answers at random, so one clean run proves little. An experiment first measures
how often the breach shows, and then tries each candidate often enough to see it.
"""

import math
import time
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace

from allocheck.checks.findings import Finding, recorded
from allocheck.checks.judge import Judge
from allocheck.errors import InputError
from allocheck.spec.model.validity import event_problem
from allocheck.triage.ingredients import BASICS, ingredients, sizes, without
from allocheck.triage.walk import Scenario, flattened, job_ids

_MOST_TRIES = 20
_HITS_TO_CALIBRATE = 3


class OutOfTime(Exception):
    """The experiment cannot play another scenario. Its `best` still stands."""


def within(seconds: float, cancelled: Callable[[], bool] = lambda: False) -> Callable[[], bool]:
    """A function that says whether there is still time."""
    deadline = time.monotonic() + seconds
    return lambda: time.monotonic() < deadline and not cancelled()


class Experiment:
    """The shrinking of one hit. `best` has the last scenario that showed the breach."""

    def __init__(
        self, judge: Judge, hit: Finding, has_time: Callable[[], bool], *, is_alone: bool
    ) -> None:
        self.judge, self.best, self._has_time = judge, hit, has_time
        self.is_alone = is_alone  # whether no harmful breach comes before it
        # Whether a deletion may move the breach to another kind of event, and whether one has.
        self.may_move, self.has_moved = True, False
        self.hits = self.replays = 0  # of the last calibration
        self._kept_out: set[str] = set()  # ingredients that no later scenario may bring back
        self._tries = 1  # of a candidate, before it is given up
        self._misses: Counter[str] = Counter()  # by scenario
        self._visited: set[str] = set()  # scenarios that have been the best

    @property
    def ingredients(self) -> frozenset[str]:
        """Of the best scenario. With the sizes, once there is nothing else to go by."""
        used = ingredients(self.best.events)
        if "no-services" in self.judge.target.features:  # then it tells no two causes apart
            used -= {"job.type=batch"}
        return used | sizes(self.best.events) if used <= BASICS else used

    def calibrate(self, hits: int = _HITS_TO_CALIBRATE, most: int = _MOST_TRIES) -> bool:
        """Replay the best until it has shown `hits` times, or `most` times in all, and set the
        tries of a candidate by that rate. Says whether it shows at all."""
        if self.judge.target.deterministic:
            hits = most = 1
        self.hits = self.replays = 0
        while self.hits < hits and self.replays < most:
            if seen := self._play(self.best.events, self.best, self.is_alone):
                self.best, self.is_alone = seen
                self.hits += 1
            self.replays += 1
        tries = min(_MOST_TRIES, math.ceil(2 * self.replays / (self.hits or 1)))
        self._tries = 1 if self.hits == self.replays else tries
        return self.hits > 0

    def accepts(
        self,
        candidate: Scenario,
        *,
        same_symptom: bool = False,
        same_event: bool = False,
        is_part: bool = False,
    ) -> bool:
        """Try a candidate. If it shows the breach, it becomes the best.

        With `same_event`, it must show at the same kind of event.
        One that `is_part` does only a part of what the best does. It cannot bring another fault
        in, so it may have an ingredient that is kept out.
        """
        if not candidate or candidate == self.best.events or repr(candidate) in self._visited:
            return False
        if any(map(event_problem, candidate)) or (not is_part and self._brings_back(candidate)):
            return False
        if not (
            seen := self._try(candidate, self.best.violation.symptom if same_symptom else None)
        ):
            return False
        finding, is_alone = seen
        is_same_event = bool(_last_kinds(finding) & _last_kinds(self.best))
        if same_event and not is_same_event:
            return False
        moved = not (same_symptom or is_same_event)
        # No-ops are dropped, so a new candidate can come to a scenario that has been visited.
        if repr(finding.events) in self._visited or (moved and not self.may_move):
            return False
        self._visited |= {repr(candidate), repr(self.best.events)}
        self.best, self.is_alone = finding, is_alone
        self.has_moved |= moved
        return True

    def needs(self, trigger: Iterable[str]) -> bool:
        """Whether the breach goes away without each of these. One that it survives is kept out."""
        for ingredient in sorted(trigger, key=lambda it: (-it.count("."), it)):
            if self.accepts(self.without([ingredient])):
                self._kept_out.add(ingredient)
                return False
        return True

    def without(self, unwanted: Iterable[str]) -> Scenario:
        """The best scenario without these ingredients."""
        events = self.best.events
        for ingredient in sorted(unwanted):
            events = without(events, ingredient, self.best.summary)
        return events

    def _brings_back(self, events: Scenario) -> bool:
        return bool(self._kept_out and (self._kept_out - self.ingredients) & ingredients(events))

    def _try(self, events: Scenario, symptom: str | None) -> tuple[Finding, bool] | None:
        """Play a candidate until it shows the breach, or has used up its tries."""
        key = repr(events)
        while self._misses[key] < self._tries:
            seen = self._play(events, self.best, self.is_alone, symptom)
            # A fault that shows every time is not traded for a shorter one that shows by luck.
            if seen and self._tries == 1 and not self.judge.target.deterministic:
                seen = self._play(events, *seen, symptom)
            if seen:
                return seen
            self._misses[key] += 1
        return None

    def _play(
        self, events: Scenario, like: Finding, only_alone: bool, symptom: str | None = None
    ) -> tuple[Finding, bool] | None:
        """One run. Gives its breach that is `like` the finding's, and whether that came alone."""
        if not self._has_time():
            raise OutOfTime
        try:
            # A second look is slow. What shows only without one fails the confirmation.
            run = self.judge.play(events, look_twice=False, to_the_end=not only_alone)
        except InputError:  # a simpler scenario that this target does not take
            return None
        wanted, every = like.violation, (*run.violations, *run.later)
        disagreeing_steps = {it.step for it in every if it.is_disagreement}
        for breach in every:
            is_alone = breach in run.violations
            is_alike = breach.rule == wanted.rule and symptom in (None, breach.symptom)
            # A broken promise says more than a disagreement in its step, and takes its place.
            if wanted.is_disagreement and is_alone and not breach.is_disagreement:
                is_alike = breach.step in disagreeing_steps
            # It must be about the same jobs, unless the scenario has lost or renamed them all.
            is_related = breach.shares_a_job(wanted) or set(wanted.jobs).isdisjoint(job_ids(events))
            if is_alike and is_related and (is_alone or not only_alone):
                return replace(like, **recorded(run, breach, self.judge.target)), is_alone
        return None


def _last_kinds(finding: Finding) -> set[type]:
    """The kind of the breaking event; of a burst, the kinds of its events."""
    return {type(it) for it in flattened(finding.events[-1:])}
