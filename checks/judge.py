"""The judge: plays events on a target, records the run, and applies every rule to each step."""

import sys
import traceback
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from allocheck.checks.focus import Focus, by_node
from allocheck.checks.rules import RULES, RULES_BY_ID, rule_of
from allocheck.checks.rules.base import Exemption, Rule
from allocheck.checks.rules.step import Step
from allocheck.checks.targets.reference import Reference
from allocheck.checks.violations import Violation, violation_of
from allocheck.checks.witnesses import witnessed
from allocheck.errors import AllocheckError
from allocheck.spec.intake import why_no_op
from allocheck.spec.model import Cluster, Incident, replace
from allocheck.spec.model.events import Event
from allocheck.spec.reference.intake import effective
from allocheck.target import Target

# After one of these the cluster cannot be trusted to be whole, so nothing more is judged.
_FINAL = ("intake.", "evaluation.no-", "evaluation.comes-to-rest", "evaluation.finishes")
_MOST_BREACHES_A_RULE = 20  # in one step
_CALLERS = [__name__] + [
    f"allocheck.checks.targets.{it}" for it in ("bookkeeper", "choice", "foreign", "plain_calls")
]


@dataclass
class Run:
    """`clusters` holds the empty cluster, then the cluster after each event."""

    clusters: list[Cluster]
    events: list[Event] = field(default_factory=list)
    no_ops: dict[int, str] = field(default_factory=dict)  # by index, with the reason
    violations: list[Violation] = field(default_factory=list)  # up to the first harmful one
    # Those after it. Each may be a mere consequence, which only an experiment can tell.
    later: list[Violation] = field(default_factory=list)
    is_over: bool = False
    witnesses: set[str] = field(default_factory=set)
    excused: Counter[str] = field(default_factory=Counter)  # how often each exemption fired
    placements: int = 0

    @property
    def steps(self) -> int:
        return len(self.events) - len(self.no_ops)

    @property
    def ended(self) -> bool:
        """Whether there has been a harmful violation."""
        return any(map(_is_harmful, self.violations))

    def violation(self, rule: str) -> Violation | None:
        """The last one, since a finding's scenario ends at its breach."""
        return next((each for each in self.violations[::-1] if each.rule == rule), None)


def _is_harmful(violation: Violation) -> bool:
    return not rule_of(violation.rule).harmless


def _is_final(rule: Rule) -> bool:
    return not rule.harmless and rule.id.startswith(_FINAL)


def violations_in(
    step: Step,
    index: int,
    rules: Iterable[Rule] = RULES,
    *,
    focused: bool = False,
    excused: Counter[str] | None = None,
) -> Iterator[Violation]:
    """The step's violations, up to the first harmful one. `focused` says that the cluster before
    the step has been judged. Exemptions are counted in `excused`."""
    for violation in _all_violations(step, index, rules, focused, excused):
        yield violation
        if _is_harmful(violation):
            return


def _all_violations(
    step: Step, index: int, rules: Iterable[Rule], focused: bool, excused: Counter[str] | None
) -> Iterator[Violation]:
    """Where several breaches read alike and name the same jobs, only the first is given."""
    narrow, told = by_node(step) if focused else step, set()
    for rule in rules:
        if focused and rule.only_if and not getattr(step, rule.only_if):
            continue
        seen, breaches = narrow if rule.by_node else step, 0
        for verdict in rule.check(seen) if seen else ():
            if isinstance(verdict, Exemption):
                if excused is not None:
                    excused[verdict.name] += 1
                continue
            violation = violation_of(rule.id, verdict, step, index)
            if (key := _likeness(violation)) not in told:
                told.add(key)
                yield violation
            if (breaches := breaches + 1) == _MOST_BREACHES_A_RULE or violation.is_disagreement:
                break


def _likeness(violation: Violation) -> object:
    return violation.symptom, violation.jobs


def outcome_of(target: Target, before: Cluster, event: Event) -> Cluster:
    """For a scheduler in this process, an exception is its way of crashing."""
    handled = sys.exception()
    try:
        return target.apply(event)
    except (AllocheckError, MemoryError):
        raise
    except (Exception, SystemExit) as error:
        if target.external:
            raise
        where = traceback.extract_tb(error.__traceback__)[-1].name
        detail = f"{type(error).__name__} in {where}: {error}"
        return replace(before, incidents=(Incident("crash", where, detail, _told(error, handled)),))


def _told(error: BaseException, handled: BaseException | None) -> tuple[str, ...]:
    """The traceback, from the first frame that is the target's own, and without the exception that
    our caller was handling."""
    link = error
    while link.__context__ and link.__context__ is not handled:
        link = link.__context__
    link.__context__ = None
    frames = error.__traceback__
    while frames and frames.tb_next and frames.tb_frame.f_globals.get("__name__") in _CALLERS:
        frames = frames.tb_next
    return tuple("".join(traceback.format_exception(None, error, frames)).splitlines())


class Judge:
    """Judges one run at a time. With a `reference`, the target must also agree with it exactly."""

    def __init__(
        self,
        target: Target,
        reference: Target | None = None,
        rules: Sequence[Rule] = (),
        skipped: frozenset[str] = frozenset(),
    ) -> None:
        """A `skipped` rule is never reported. If the others rely on it, its breach ends the run."""
        self.target, self.reference, self._skipped = target, reference, skipped
        self._rules = [it for it in rules or RULES if it.id not in skipped or _is_final(it)]
        self._agreeing, self._unreported = False, skipped
        self.new_focus: Callable[[], Focus] = Focus
        self._focus = self.new_focus()
        self.run = Run([Cluster()])

    @property
    def rules(self) -> list[Rule]:
        """Those whose breaches are reported."""
        return [it for it in self._rules if it.id not in self._skipped]

    def start(self) -> Run:
        self.run = Run([self.target.reset()])
        self._agreeing, self._unreported = self.reference is not None, self._skipped
        self._focus = self.new_focus()
        if self.reference is not None:
            self.reference.reset()
        return self.run

    def play(
        self,
        events: Iterable[Event],
        *,
        look_twice: bool = True,
        to_the_end: bool = False,
        expected: frozenset[str] = frozenset(),
    ) -> Run:
        """Unless `to_the_end`, it stops at the first harmful violation. Breaches of the `expected`
        rules are not reported."""
        run = self.start()
        self._unreported |= expected
        for event in events:
            self.apply(event, look_twice=look_twice)
            if run.is_over or (run.ended and not to_the_end):
                break
        return run

    def apply(self, event: Event, *, look_twice: bool = True) -> list[Violation]:
        """Take one step of the current run, and give the violations that are new in it."""
        run, index = self.run, len(self.run.events)
        before = run.clusters[-1]
        event = effective(before, event)
        run.events.append(event)
        if reason := why_no_op(before, event):
            run.no_ops[index] = reason
            run.clusters.append(before)
            return []
        after = outcome_of(self.target, before, event)
        step = Step(before, event, after, None, self.target.features)
        try:
            acquitted = self._acquitted(step)
        except Exception:
            if not run.ended:  # else a breach may have left the cluster in any state
                raise
            acquitted = None
        if acquitted:
            step, excused = acquitted
            found, later = list[Violation](), list[Violation]()
        else:
            step, found, later, excused = self._judged_whole(step, index, look_twice)
            after = step.after
        if not run.ended:
            run.excused.update(excused)
        run.clusters.append(after)
        run.violations += found
        run.later += later
        run.placements += len(step.placed)
        if not run.ended:
            run.witnesses |= witnessed(step, run.witnesses)
        return found

    def _acquitted(self, step: Step) -> tuple[Step, Counter[str]] | None:
        """The step's part and its exemptions, if it has a part and that shows nothing new."""
        reference = self.reference if self._agreeing else None
        part = self._focus.part_of(step)
        if part is None or not isinstance(reference, Reference | None):
            return None
        # One that follows given choices must be offered the same options as the target.
        if reference and not reference.chooses_for_itself:
            return None
        if reference and reference.outcome(part.before, step.event) != part.after:
            return None
        excused, told = Counter[str](), self._told()
        ours = [it for it in self._rules if it.id in RULES_BY_ID]
        invariants = [it for it in self._rules if it.id not in RULES_BY_ID]
        for seen, rules in ((part, ours), (step, invariants)):
            for violation in _all_violations(seen, 0, rules, rules is ours, excused):
                if self._is_new(violation, told) or _is_final(rule_of(violation.rule)):
                    return None
        if reference:
            reference.resume(step.after)
        return part, excused

    def _judged_whole(
        self, step: Step, index: int, look_twice: bool
    ) -> tuple[Step, list[Violation], list[Violation], Counter[str]]:
        if self.reference and self._agreeing:
            step = replace(step, reference=self.reference.apply(step.event))
        found, later, excused = self._new_violations(step, index)
        if found and look_twice and (settled := self.target.look_again()) is not None:
            self.run.is_over, self._focus = False, self.new_focus()
            step = Step(step.before, step.event, settled, step.reference, step.features)
            found, later, excused = self._new_violations(step, index)
        # With rules left out, a difference may have gone unreported.
        if (found or self._skipped) and step.reference != step.after:
            self._agreeing = False  # once the two differ, they differ for good
        return step, found, later, excused

    def _told(self) -> set[object]:
        return set(map(_likeness, (*self.run.violations, *self.run.later)))

    def _is_new(self, violation: Violation, told: set[object]) -> bool:
        return _likeness(violation) not in told and violation.rule not in self._unreported

    def _new_violations(
        self, step: Step, index: int
    ) -> tuple[list[Violation], list[Violation], Counter[str]]:
        """The violations up to the run's first harmful one, those after it, and the exemptions."""
        run, excused = self.run, Counter[str]()
        found, later, has_ended = list[Violation](), list[Violation](), run.ended
        told = self._told()
        try:
            for violation in _all_violations(step, index, self._rules, True, excused):
                if self._is_new(violation, told):
                    (later if has_ended else found).append(violation)
                    has_ended |= _is_harmful(violation)
                if _is_final(rule_of(violation.rule)):
                    run.is_over = True
                    break
        except Exception:
            # A rule may rely on those before it. What they found is the finding.
            if not has_ended:
                raise
            run.is_over = True
        return found, later, excused

    def close(self) -> None:
        self.target.close()
