"""The judge: plays events on a target, records the run, and applies every rule to each step."""

import hashlib
import traceback
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from allocheck.checks.focus import BY_NODE, narrowed
from allocheck.checks.rules import RULES, RULES_BY_ID
from allocheck.checks.rules.base import Exemption, Rule
from allocheck.checks.rules.step import Step
from allocheck.checks.witnesses import witnessed
from allocheck.spec.cluster import Cluster, Incident
from allocheck.spec.errors import AllocheckError
from allocheck.spec.events import Event
from allocheck.spec.intake import effective
from allocheck.spec.records import replace
from allocheck.spec.subjects import why_no_op
from allocheck.spec.target import Target


@dataclass(frozen=True)
class Violation:
    rule: str
    tags: tuple[str, ...]
    expected: str
    observed: str
    step: int  # the index of the breaking event

    @property
    def is_disagreement(self) -> bool:
        """The implementation differs from the reference, but may have broken no promise."""
        return self.rule.startswith("agreement.")

    @property
    def id(self) -> str:
        """The rule and the cause tags: the same for every hit of one cause."""
        digest = hashlib.sha256("\0".join((self.rule, *self.tags)).encode()).hexdigest()
        return f"{self.rule}-{digest[:6]}"


@dataclass
class Run:
    """`clusters` holds the empty cluster, then the cluster after each event."""

    clusters: list[Cluster]
    events: list[Event] = field(default_factory=list)
    no_ops: dict[int, str] = field(default_factory=dict)  # by index, with the reason
    violations: list[Violation] = field(default_factory=list)  # the first of each cause
    witnesses: set[str] = field(default_factory=set)
    excused: Counter[str] = field(default_factory=Counter)  # how often each exemption fired
    placements: int = 0

    @property
    def steps(self) -> int:
        return len(self.events) - len(self.no_ops)

    @property
    def ended(self) -> bool:
        """After most violations, whatever follows would be a mere consequence."""
        return any(not RULES_BY_ID[each.rule].harmless for each in self.violations)

    def violation(self, finding_id: str) -> Violation | None:
        return next((each for each in self.violations if each.id == finding_id), None)


def violations_in(
    step: Step,
    index: int,
    rules: Iterable[Rule] = RULES,
    *,
    focused: bool = False,
    excused: Counter[str] | None = None,
) -> Iterator[Violation]:
    """The first breach of each harmless rule, up to the first breach of any other rule. `focused`
    says that the cluster before the step has been judged. Exemptions are counted in `excused`."""
    narrow = narrowed(step) if focused else step
    for rule in rules:
        seen = narrow if rule.id in BY_NODE else step
        for breach in rule.check(seen) if seen else ():
            if isinstance(breach, Exemption):
                if excused is not None:
                    excused[breach.name] += 1
                continue
            yield Violation(
                breach.under or rule.id, breach.tags, breach.expected, breach.observed, index
            )
            if not rule.harmless:
                return
            break


def outcome_of(target: Target, before: Cluster, event: Event) -> Cluster:
    """For a scheduler in this process, an exception is its way of crashing."""
    try:
        return target.apply(event)
    except (AllocheckError, MemoryError):
        raise
    except (Exception, SystemExit) as error:
        if target.external:
            raise
        where = traceback.extract_tb(error.__traceback__)[-1].name
        detail = f"{type(error).__name__} in {where}: {error}"
        return replace(before, incidents=(Incident("crash", where, detail),))


class Judge:
    """With a `reference`, the target must also agree with it exactly."""

    def __init__(
        self, target: Target, reference: Target | None = None, rules: Sequence[Rule] = ()
    ) -> None:
        self.target, self.reference = target, reference
        self._rules = rules or RULES
        self._agreeing = False
        self.run = Run([Cluster()])

    def start(self) -> Run:
        self.run = Run([self.target.reset()])
        self._agreeing = self.reference is not None
        if self.reference is not None:
            self.reference.reset()
        return self.run

    def play(self, events: Iterable[Event], *, look_twice: bool = True) -> Run:
        run = self.start()
        for event in events:
            self.apply(event, look_twice=look_twice)
            if run.ended:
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
        expected = self.reference.apply(event) if self.reference and self._agreeing else None
        after = outcome_of(self.target, before, event)
        step = Step(before, event, after, expected, self.target.features)
        found, excused = self._new_violations(step, index)
        if found and look_twice and (later := self.target.look_again()) is not None:
            step = Step(before, event, later, expected, self.target.features)
            found, excused = self._new_violations(step, index)
        if found and expected != step.after:
            self._agreeing = False  # once the two differ, they differ for good
        run.clusters.append(step.after)
        run.violations += found
        run.excused.update(excused)
        run.placements += len(step.placed)
        if not run.ended:
            run.witnesses |= witnessed(step)
        return found

    def _new_violations(self, step: Step, index: int) -> tuple[list[Violation], Counter[str]]:
        excused: Counter[str] = Counter()
        found = violations_in(step, index, self._rules, focused=True, excused=excused)
        return [each for each in found if not self.run.violation(each.id)], excused

    def close(self) -> None:
        self.target.close()
