"""`allocheck regress`: replaying a catalogued fault on one release, to see whether it has it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from allocheck.checks.findings import Finding, Provenance
from allocheck.checks.judge import Judge
from allocheck.nomad.features import Unsupported
from allocheck.triage.catalogue import KnownFault, causes_in
from allocheck.triage.examine import Examine
from allocheck.triage.hits import Hit, hits_in
from allocheck.triage.identity import Cause
from allocheck.triage.labels import with_trigger
from allocheck.triage.replay import NAMING_S
from allocheck.triage.scenario_file import read_scenario
from allocheck.triage.walk import Scenario


@dataclass(frozen=True)
class Checked:
    """What replaying a fault's scenarios showed."""

    fault: KnownFault
    finding: Finding | None  # None if it is absent
    scenario: Path
    others: tuple[tuple[Path, Finding], ...]  # what else showed, which may have hidden it
    applies: bool = True  # false if the release lacks a feature that the scenario uses

    @property
    def is_absent(self) -> bool:
        return self.applies and self.finding is None


@dataclass(frozen=True)
class Regress:
    """A unit of work: replay one fault until it shows, or a miss is under 1% likely."""

    fault: KnownFault
    provenance: Provenance

    def run(self, judge: Judge, cancelled: Callable[[], bool]) -> Checked:
        others: list[tuple[Path, Finding]] = []
        applies = False
        for path, own in self.fault.scenarios.items():
            try:
                finding, strays = self._replay(judge, read_scenario(path), own, cancelled)
            except Unsupported:
                continue
            applies = True
            others += [(path, _named(judge, it, cancelled)) for it in strays]
            if finding:
                return Checked(self.fault, finding, path, tuple(others))
        return Checked(self.fault, None, self.fault.scenario, tuple(others), applies)

    def _replay(
        self, judge: Judge, events: Scenario, own: Cause, cancelled: Callable[[], bool]
    ) -> tuple[Finding | None, list[Finding]]:
        """The finding with the cause `own`, if it shows, and the other breaches that did."""
        finding, others = None, dict[str, Finding]()
        for runs in range(1, self.fault.runs + 1):
            run = judge.play(events)
            for hit in [it for it in hits_in(run, judge.target, self.provenance) if not it.after]:
                seen = replace(hit.finding, reproduced=1, replays=runs)
                if seen.violation.rule == own.rule and own.trigger <= hit.used:
                    finding = with_trigger(seen, own.trigger)
                else:
                    others.setdefault(seen.violation.symptom, seen)
            if finding or cancelled():
                break
        return finding, list(others.values())


def _named(judge: Judge, finding: Finding, cancelled: Callable[[], bool]) -> Finding:
    """A breach that was not looked for, with the trigger that experiments find for it."""
    present = tuple(causes_in(finding.provenance.nomad_version))
    unit = Examine(Hit.of(finding), NAMING_S, present, (), frozenset(present), confirms=False)
    cause = unit.run(judge, cancelled).cause
    return with_trigger(finding, cause.trigger) if cause else finding
