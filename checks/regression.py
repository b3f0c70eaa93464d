"""Replaying the catalogue on one release."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace

from allocheck.checks.catalogue import KnownFault, known_faults
from allocheck.checks.findings import Finding, finding_of, provenance_of
from allocheck.checks.formats.scenario import read_scenario
from allocheck.checks.targets import TargetChoice


@dataclass(frozen=True)
class Checked:
    fault: KnownFault
    finding: Finding | None  # None if it is absent
    others: list[Finding]  # what else its scenario showed, which may have hidden it


def regress(target: TargetChoice) -> Iterator[Checked]:
    """A fault is absent only once a miss is under 1% likely."""
    provenance = provenance_of(target, "regress", 0)
    with closing(target.open()) as judge:
        for fault in known_faults().values():
            events, seen = read_scenario(fault.scenario), dict[str, Finding]()
            for runs in range(1, fault.runs + 1):
                run = judge.play(events)
                for violation in run.violations:
                    finding = finding_of(run, violation, judge.target, provenance)
                    seen.setdefault(finding.id, replace(finding, reproduced=1, replays=runs))
                if fault.findings[0] in seen:
                    break
            yield Checked(fault, seen.pop(fault.findings[0], None), list(seen.values()))
