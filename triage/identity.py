"""A finding's identity: its rule, and the ingredients without which the breach goes away."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from allocheck.checks.findings import Finding
from allocheck.checks.judge import Run
from allocheck.checks.violations import Violation, digest_id
from allocheck.triage.ingredients import BASICS

# For IDs of the first release: the rule in the ID, and another that may report the same breach.
_ALSO_REPORTED_AS = {
    "system.every-node": "progress.placed",
    "preemption.placed": "progress.placed",
    "count.at-most": "count.justified",
    "count.names": "count.justified",
    "reschedule.follow-up": "progress.wakes",
    "reconnect.unknown": "reconnect.timer",
}


@dataclass(frozen=True)
class Cause:
    """A rule and a trigger. As text: `capacity.fits: add_node run_job size.memory`."""

    rule: str
    trigger: frozenset[str]

    @classmethod
    def parse(cls, text: str) -> "Cause":
        rule, _, ingredients = text.lower().partition(":")
        return cls(rule.strip(), frozenset(ingredients.split()))

    def __str__(self) -> str:
        return f"{self.rule}: {' '.join(sorted(self.trigger))}"

    @property
    def id(self) -> str:
        return digest_id(self.rule, sorted(self.trigger))

    @property
    def is_disagreement(self) -> bool:
        return self.rule.startswith("agreement.")

    @property
    def is_bare(self) -> bool:
        """Whether it needs only a node and a job. Every scenario has those, so a match is weak."""
        return self.trigger <= BASICS

    def may_explain(self, violation: Violation, used: frozenset[str]) -> bool:
        """`used` are the scenario's ingredients. Any fault can also show as a disagreement."""
        return (self.rule == violation.rule or violation.is_disagreement) and self.trigger <= used


def suspects(causes: Iterable[Cause], violation: Violation, used: frozenset[str]) -> list[Cause]:
    """The causes that may explain a breach: those of its own rule first, then the longest."""
    found = (it for it in causes if it.may_explain(violation, used))
    return sorted(found, key=lambda it: (it.rule != violation.rule, -len(it.trigger), str(it)))


def cause_of(finding: Finding) -> Cause | None:
    """None while its trigger has not been established."""
    trigger = finding.trigger
    return None if trigger is None else Cause(finding.violation.rule, frozenset(trigger))


def causes_of(finding: Finding) -> list[Cause]:
    """Its own, and then its variants."""
    own = cause_of(finding)
    return [own, *map(Cause.parse, finding.variants)] if own else []


def identified(finding: Finding, trigger: Iterable[str]) -> Finding:
    """The finding with this trigger, and with the hash of it as its ID."""
    cause = Cause(finding.violation.rule, frozenset(trigger))
    return replace(finding, id=cause.id, trigger=tuple(sorted(cause.trigger)))


def is_from_first_release(finding_id: str) -> bool:
    """Such an ID has six digits, and is no hash of a trigger. A stored finding keeps it."""
    return len(finding_id.rpartition("-")[2]) == 6


def rules_of(finding_id: str) -> tuple[str, ...]:
    """The rules under which a finding with this ID may be reported."""
    rule = finding_id.rpartition("-")[0]
    moved = is_from_first_release(finding_id) and rule in _ALSO_REPORTED_AS
    return (rule, _ALSO_REPORTED_AS[rule]) if moved else (rule,)


def recurrence(finding: Finding, run: Run) -> Violation | None:
    """The finding's breach, in a replay of its scenario. Another may have come before it."""
    for rule in rules_of(finding.id):
        later = (it for it in run.later if it.rule == rule and it.step == len(finding.events) - 1)
        if violation := run.violation(rule) or next(later, None):
            return violation
    return None
