"""A violation: one breach of one rule, at one step of a run."""

import hashlib
import re
from collections.abc import Iterable
from dataclasses import dataclass

from allocheck.checks.rules.base import Breach
from allocheck.checks.rules.step import Step


def digest_id(rule: str, words: Iterable[str]) -> str:
    """An ID with eight digits. The first release's IDs have six, so the two can be told apart."""
    digest = hashlib.sha256("\0".join((rule, *words)).encode(errors="replace")).hexdigest()
    return f"{rule}-{digest[:8]}"


def first_release_id(rule: str, words: Iterable[str]) -> str:
    return digest_id(rule, words)[:-2]


@dataclass(frozen=True)
class Violation:
    rule: str
    expected: str
    observed: str
    step: int  # the index of the breaking event
    jobs: tuple[str, ...] = ()  # the jobs that its wording names

    @property
    def is_disagreement(self) -> bool:
        """The implementation differs from the reference, but may have broken no promise."""
        return self.rule.startswith("agreement.")

    @property
    def symptom(self) -> str:
        """The rule and the wording, without names and numbers. It says nothing of the cause."""
        words = (it.rstrip(",:;") for it in f"{self.expected} {self.observed}".split())
        plain = {it for it in words if it.isalpha() and it not in self.jobs}
        return digest_id(self.rule, ("symptom", *sorted(plain)))

    def shares_a_job(self, other: "Violation") -> bool:
        """A violation that names no job may be about any."""
        return not (self.jobs and other.jobs) or not set(self.jobs).isdisjoint(other.jobs)


def violation_of(rule: str, breach: Breach, step: Step, index: int) -> Violation:
    text = f"{breach.expected} {breach.observed}"
    known = {*step.before.jobs, *step.after.jobs, *(it.job.id for it in step.after.allocs.values())}
    named = (it for it in known if it in text and re.search(_as_a_word(it), text))
    return Violation(rule, breach.expected, breach.observed, index, tuple(sorted(named)))


def _as_a_word(name: str) -> str:
    return rf"(?<![\w:-]){re.escape(name)}(?![\w-]|::)"
