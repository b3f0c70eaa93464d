"""Replaying a catalogued fault on one release."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from allocheck.triage.catalogue import KnownFault
from allocheck.checks.findings import Finding, Provenance, finding_of
from allocheck.checks.formats.scenario import read_scenario
from allocheck.checks.judge import Judge
from allocheck.nomad.abilities import Unsupported


@dataclass(frozen=True)
class Checked:
    fault: KnownFault
    finding: Finding | None  # None if it is absent
    others: tuple[Finding, ...] = ()  # what else its scenario showed, which may have hidden it
    applies: bool = True  # false if the release lacks a feature that the scenario uses

    @property
    def is_absent(self) -> bool:
        return self.applies and self.finding is None


@dataclass(frozen=True)
class Regress:
    """A unit of work. A fault is absent only once a miss is under 1% likely."""

    fault: KnownFault
    provenance: Provenance

    def run(self, judge: Judge, cancelled: Callable[[], bool]) -> Checked:
        fault, seen = self.fault, dict[str, Finding]()
        events = read_scenario(fault.scenario)
        for runs in range(1, fault.runs + 1):
            try:
                run = judge.play(events)
            except Unsupported:
                return Checked(fault, None, applies=False)
            for violation in run.violations:
                finding = finding_of(run, violation, judge.target, self.provenance)
                seen.setdefault(finding.id, replace(finding, reproduced=1, replays=runs))
            if fault.findings[0] in seen or cancelled():
                break
        return Checked(fault, seen.pop(fault.findings[0], None), tuple(seen.values()))
