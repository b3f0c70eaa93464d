"""Examining one hit: finding out by experiment whether its cause is a known one, or new.

Shrinking on a real server is slow. So the hit is tested against the known triggers before it is
shrunk, and again after each pass. If none matches, the ingredients that are left at the end are a
new trigger.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

from allocheck.checks.findings import Finding
from allocheck.checks.judge import Judge
from allocheck.triage.experiment import Experiment, OutOfTime, within
from allocheck.triage.hits import Hit
from allocheck.triage.identity import Cause, suspects
from allocheck.triage.ingredients import SIZES
from allocheck.triage.labels import fault_behind, with_trigger
from allocheck.triage.shrinker import CONFIRMING_REPLAYS, confirm, isolate, prune, shrink

_CONFIRMING_SHARE = 0.2  # of the time that is given
_TRIES_OF_A_LIKELY_REPEAT = 4


@dataclass(frozen=True)
class Examined:
    finding: Finding | None  # None if it was only a consequence of an earlier breach
    cause: Cause | None = None  # None if it did not show again, or time ran out
    variants: tuple[Cause, ...] = ()  # met on the way to the plainest scenario
    # The hit itself, where a catalogued fault has its trigger and yet cannot be its cause.
    regression: Finding | None = None
    is_unmatched: bool = False  # it was only to be named, and is none of its suspects

    @property
    def has_vanished(self) -> bool:
        """Whether it was replayed, and never showed again."""
        return bool(self.finding and self.finding.replays and not self.finding.reproduced)


@dataclass(frozen=True)
class Examine:
    """A unit of work: shrink one hit within `seconds`, name its cause, and confirm it."""

    hit: Hit
    seconds: float
    # The target is known to have these. A hit that needs all of such a trigger is that cause.
    present: tuple[Cause, ...] = ()
    # Nothing says that the target has these, so a hit must also need no more than the trigger.
    listed: tuple[Cause, ...] = ()
    settled: frozenset[Cause] = frozenset()  # of which no better scenario is wanted
    confirms: bool = True
    # For a scenario that someone chose. No other hit of it will come, so it is worth a second
    # experiment to be sure that shrinking has not slid into a listed fault.
    is_wary: bool = False

    def run(self, judge: Judge, cancelled: Callable[[], bool]) -> Examined:
        has_time = within(self.seconds, cancelled)
        shrinking = within(self.seconds * (1 - _CONFIRMING_SHARE * self.confirms), cancelled)
        hit = replace(self.hit.finding, reproduced=0, replays=0, shrunk=False, account=())
        experiment = Experiment(judge, hit, shrinking, is_alone=not self.hit.after)
        try:
            result = self._examine(experiment)
            # The breach may have given way to that of a listed fault, earlier in the scenario.
            if self.is_wary and experiment.has_moved and result.cause in self.listed:
                experiment = Experiment(judge, hit, shrinking, is_alone=not self.hit.after)
                experiment.may_move = False
                result = self._examine(experiment)
        except OutOfTime:
            result = Examined(experiment.best if experiment.is_alone else None)
        # An unchanged build has every catalogued fault, and still passed a vetted scenario.
        if hit.provenance.is_vetted and result.finding and fault_behind(result.finding):
            again = confirm(judge, hit, has_time)
            if again.reproduced == again.replays >= CONFIRMING_REPLAYS:
                return replace(result, regression=again)
        is_wanted = self.confirms and result.cause not in self.settled and not result.has_vanished
        if result.finding and is_wanted and not result.is_unmatched:
            result = replace(result, finding=confirm(judge, result.finding, has_time))
        return result

    def _examine(self, experiment: Experiment) -> Examined:
        if not experiment.is_alone:
            if not (experiment.calibrate(1, _TRIES_OF_A_LIKELY_REPEAT) and isolate(experiment)):
                return Examined(None)
        elif not experiment.calibrate(1):
            return Examined(replace(experiment.best, replays=experiment.replays))
        prune(experiment)
        pruned = experiment.best
        cause, stages = self._match(experiment), list[frozenset[str]]()
        if not cause and self.hit.naming == "due":
            # As it was before the match, so that the next experiment learns what to keep out.
            return Examined(pruned, is_unmatched=True)
        if not cause:
            experiment.calibrate()
            for _ in shrink(experiment):
                stages.append(experiment.ingredients)
                if cause := self._match(experiment):
                    break
        is_shrunk = cause not in self.settled
        if cause and is_shrunk:
            # Shrinking may slide from one known cause into another.
            cause = _polished(experiment, cause) or self._match(experiment)
        cause = cause or Cause(experiment.best.violation.rule, experiment.ingredients)
        best = replace(experiment.best, reproduced=experiment.hits, replays=experiment.replays)
        finding = with_trigger(replace(best, shrunk=is_shrunk), cause.trigger)
        # The last stage before a substitution. A hit that needs it is as good as this one.
        others = [it for it in stages if not cause.trigger - SIZES <= it][-1:]
        return Examined(finding, cause, tuple(Cause(finding.violation.rule, it) for it in others))

    def _match(self, experiment: Experiment) -> Cause | None:
        """The known cause, if any, without each ingredient of which the breach goes away."""
        # Where shrinking is cheap, it goes to the end rather than stop at a listed trigger.
        listed = () if experiment.judge.target.deterministic else self.listed
        violation = experiment.best.violation
        for cause in suspects({*self.present, *listed}, violation, experiment.ingredients):
            if not cause.trigger <= experiment.ingredients:
                continue
            if cause not in self.present:
                experiment.accepts(experiment.without(experiment.ingredients - cause.trigger))
                if experiment.ingredients != cause.trigger:
                    continue
            if experiment.needs(cause.trigger):
                return cause
        return None


def _polished(experiment: Experiment, cause: Cause) -> Cause | None:
    """Shrink a hit whose cause is matched. Gives the cause, if the match holds to the end."""
    experiment.calibrate()
    experiment.accepts(experiment.without(experiment.ingredients - cause.trigger))
    for _ in shrink(experiment, substitutes=False):
        pass
    if cause.trigger <= experiment.ingredients:
        return cause
    for _ in shrink(experiment):
        pass
    return None
