"""The record of one command's run: what it covered, and what it made of each finding."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from allocheck.nomad.coverage.summary import Coverage

# The gravest first. Of a finding that an earlier run stored, "failing" says that it still shows,
# "fixed" that it does not, and "undecided" that this run could not tell.
Standing = Literal["new", "failing", "undecided", "known", "fixed"]
FAILING: tuple[Standing, ...] = ("new", "failing", "undecided")


@dataclass(frozen=True)
class Verdict:
    """What one run made of one finding."""

    standing: Standing
    note: str = ""  # why it is known


@dataclass(frozen=True)
class Moment:
    """How far a search had got, for the plots of the report."""

    seconds: float
    steps: int
    witnesses: int
    findings: int


@dataclass(frozen=True)
class RunRecord:
    id: str  # it sorts by when the run began
    command: str
    target: str
    started: str  # ISO 8601
    summary: str = "It was cut off, or is still running."
    verdicts: Mapping[str, Verdict] = field(default_factory=dict)
    steps_by_engine: Mapping[str, int] = field(default_factory=dict)
    witnesses: Mapping[str, int] = field(default_factory=dict)  # scenarios that reached each
    timeline: tuple[Moment, ...] = ()
    notes: tuple[str, ...] = ()  # what was replaced, and what has disappeared
    error: str = ""  # why it could not decide
    excused: Mapping[str, int] = field(default_factory=dict)  # how often each exemption fired
    seconds: float = 0  # of the whole run
    found_after_s: Mapping[str, float] = field(default_factory=dict)  # by finding: its first hit
    coverage: Coverage | None = None  # of a server that counts it

    @property
    def subject(self) -> str:
        """The target without its revision, so that a night's build follows on from the last."""
        return self.target.partition(" (")[0]
