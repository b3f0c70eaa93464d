"""Hits: the breaches of one run, before an experiment has said what caused them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from allocheck.checks.findings import Finding, Provenance, finding_of
from allocheck.checks.judge import Run
from allocheck.codec import event_name
from allocheck.target import Target
from allocheck.triage.identity import Cause, suspects
from allocheck.triage.ingredients import ingredients, sizes


class Bucket(NamedTuple):
    """Hits that look alike. It only spreads the experiments: it never decides an identity."""

    symptom: str
    event: str  # the kind of the breaking one
    suspects: tuple[Cause, ...]  # the known causes whose triggers the hits contain
    after: str  # this and the next are as in `Hit`
    may_follow: bool


@dataclass(frozen=True)
class Hit:
    """One breach as the search met it."""

    finding: Finding  # unshrunk, with a stand-in for an ID
    used: frozenset[str]  # its scenario's ingredients and sizes
    after: str = ""  # the rule of a harmful breach that came before it
    may_follow: bool = False  # whether an earlier breach was about one of its jobs
    at_s: float = 0  # into the search
    tries: int = 0  # examinations that ran out of time
    # Naming a hit is matching it to a catalogued cause, without shrinking it.
    naming: Literal["", "due", "done", "failed"] = ""

    @classmethod
    def of(cls, finding: Finding, after: str = "", may_follow: bool = False) -> "Hit":
        return cls(finding, ingredients(finding.events) | sizes(finding.events), after, may_follow)

    @property
    def is_named(self) -> bool:
        return self.naming == "done"

    def bucket(self, causes: Iterable[Cause]) -> Bucket:
        violation, event = self.finding.violation, event_name(type(self.finding.events[-1]))
        likely = () if self.naming == "failed" else tuple(suspects(causes, violation, self.used))
        return Bucket(violation.symptom, event, likely, self.after, self.may_follow)


def hits_in(run: Run, target: Target, provenance: Provenance) -> Iterator[Hit]:
    """One hit for each breach, with two exceptions. A disagreement is left out if a promise broke
    in its step or before, which says more. And a rule that stays broken for a job is one hit."""
    promises = {it.step for it in run.violations if not it.is_disagreement}
    every = (*run.violations, *run.later)
    for number, violation in enumerate(every):
        is_later = number >= len(run.violations)
        related = [it for it in every[:number] if it.shares_a_job(violation)]
        if violation.is_disagreement and (is_later or violation.step in promises):
            continue
        if any(it.rule == violation.rule for it in related):
            continue
        finding = finding_of(run, violation, target, provenance)
        if is_later:
            may_follow = any(not it.is_disagreement for it in related)
            yield Hit.of(finding, run.violations[-1].rule, may_follow)
        else:
            yield Hit.of(finding)
