"""Asking a target whether a breach still shows in a changed scenario, even one that varies."""

import math
import time
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace

from allocheck.checks.findings import Finding, recorded
from allocheck.checks.judge import Judge
from allocheck.errors import InputError
from allocheck.spec.model.validity import event_problem
from allocheck.triage.ingredients import BASICS, Scenario, ingredients, job_ids, parts_of, without
from allocheck.triage.sizes import SIZES, at_usual_size, sizes

_MOST_TRIES = 20
_HITS_TO_CALIBRATE = 3


class OutOfTime(Exception):
    pass


def within(seconds: float, cancelled: Callable[[], bool] = lambda: False) -> Callable[[], bool]:
    """A function that says whether there is still time."""
    deadline = time.monotonic() + seconds
    return lambda: time.monotonic() < deadline and not cancelled()


class Experiment:
    """`best` is the last scenario that showed the breach."""

    def __init__(
        self,
        judge: Judge,
        hit: Finding,
        has_time: Callable[[], bool],
        *,
        is_alone: bool = True,
        is_anchored: bool = False,
    ) -> None:
        """If it `is_anchored`, no deletion may move the breach to another kind of event."""
        self._is_anchored, self.has_moved = is_anchored, False
        self.judge, self.best, self._has_time = judge, hit, has_time
        self.is_alone = is_alone  # whether no harmful breach comes before it
        self.kept_out: set[str] = set()  # ingredients that no later scenario may have
        self.hits = self.replays = 0  # of the last calibration
        self._tries = 1
        self._rejected: Counter[str] = Counter()
        self._accepted: set[str] = set()

    @property
    def ingredients(self) -> frozenset[str]:
        """With the sizes, once there is nothing else to go by."""
        used = ingredients(self.best.events)
        return used | sizes(self.best.events) if used <= BASICS else used

    def calibrate(self, hits: int = _HITS_TO_CALIBRATE, most: int = _MOST_TRIES) -> bool:
        """Learn to try a candidate often enough to see, most times, a fault as shy as this one.
        Says whether it shows at all."""
        if self.judge.target.deterministic:
            hits = most = 1
        self.hits = self.replays = 0
        while self.hits < hits and self.replays < most:
            self.hits += self._shows(self.best.events)
            self.replays += 1
        shy = min(_MOST_TRIES, math.ceil(2 * self.replays / (self.hits or 1)))
        self._tries = 1 if self.hits == self.replays else shy
        return self.hits > 0

    def accepts(
        self, candidate: Scenario, *, same_symptom: bool = False, is_part: bool = False
    ) -> bool:
        """If it shows the breach, it becomes the best. One that does only a part of what the best
        does cannot bring another fault in, so it may have an ingredient that is kept out."""
        key, earlier = repr(candidate), (self.best, self.is_alone)
        if candidate == self.best.events or key in self._accepted or not candidate:
            return False
        if any(map(event_problem, candidate)) or not (is_part or self._allows(candidate)):
            return False
        # A fault that shows every time is not traded for a shorter one that shows by luck.
        twice = self._tries == 1 and not self.judge.target.deterministic
        symptom = self.best.violation.symptom if same_symptom else None
        while self._rejected[key] < self._tries:
            try:
                if self._shows(candidate, symptom) and (
                    not twice or self._shows(candidate, symptom)
                ):
                    # No-ops are dropped, so two candidates can come to one scenario.
                    moved = not (same_symptom or _ends_alike(self.best, earlier[0]))
                    if repr(self.best.events) in self._accepted or (moved and self._is_anchored):
                        break
                    self.has_moved |= moved
                    self._accepted |= {key, repr(earlier[0].events)}
                    earlier = (self.best, self.is_alone)
                    return True
            finally:
                self.best, self.is_alone = earlier
            self._rejected[key] += 1
        return False

    def needs(self, trigger: Iterable[str]) -> bool:
        """Whether the breach goes away without each of these. One that it survives is kept out."""
        for ingredient in sorted(trigger, key=lambda it: (-it.count("."), it)):
            if self.accepts(self.without([ingredient])):
                self.kept_out.add(ingredient)
                return False
        return True

    def without(self, unwanted: Iterable[str]) -> Scenario:
        events = self.best.events
        for ingredient in sorted(unwanted):
            if ingredient in SIZES:
                events = at_usual_size(events, ingredient)
            else:
                events = without(events, ingredient, self.best.summary)
        return events

    def _allows(self, events: Scenario) -> bool:
        return not (self.kept_out and (self.kept_out - self.ingredients) & ingredients(events))

    def _shows(self, events: Scenario, symptom: str | None = None) -> bool:
        if not self._has_time():
            raise OutOfTime
        try:
            # A second look is slow. What shows only without one fails the confirmation.
            run = self.judge.play(events, look_twice=False, to_the_end=not self.is_alone)
        except InputError:  # a simpler scenario that this target does not take
            return False
        wanted = self.best.violation
        for violation in (*run.violations, *run.later):
            is_alone = violation in run.violations
            # A broken promise says more than a disagreement, and takes its place.
            is_promise = (
                is_alone
                and wanted.is_disagreement
                and not violation.is_disagreement
                and any(
                    it.is_disagreement and it.step == violation.step
                    for it in (*run.violations, *run.later)
                )
            )
            if (
                (is_alone or not self.is_alone)
                and (violation.rule == wanted.rule or is_promise)
                and (violation.shares_a_job(wanted) or set(wanted.jobs).isdisjoint(job_ids(events)))
                and (symptom in (None, violation.symptom) or is_promise)
            ):
                self.best = replace(self.best, **recorded(run, violation, self.judge.target))
                self.is_alone = is_alone
                return True
        return False


def _ends_alike(one: Finding, other: Finding) -> bool:
    kinds, others = ({type(each) for each in parts_of(it.events[-1])} for it in (one, other))
    return bool(kinds & others)
