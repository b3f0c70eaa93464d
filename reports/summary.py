"""Findings as the `--json` output lists them."""

from pathlib import Path

from allocheck.checks.findings import Finding
from allocheck.reports.contents import Entry
from allocheck.reports.store import Store
from allocheck.triage.labels import fault_behind, resembled


def finding_entry(finding: Finding, scenario: Path | None) -> dict[str, object]:
    fault = fault_behind(finding)
    return {
        "id": finding.id,
        "rule": finding.violation.rule,
        "summary": finding.summary,
        "known": False,  # only a baseline makes a finding known
        "events": len(finding.events) or None,
        "scenario": str(scenario) if scenario else None,
        "shrunk": finding.shrunk,
        "reproduced": finding.reproduced,
        "replays": finding.replays,
        "severity": finding.severity,
        "trigger": finding.trigger,
        "resembles": [it.name for it in resembled(finding)],
        "catalogue": fault.name if fault else None,
    }


def stored_entry(entry: Entry, store: Store) -> dict[str, object]:
    """With what the baseline and the earlier runs make of it."""
    finding, standing = entry.finding, entry.verdict.standing
    scenario = store.scenario_path(finding.id) if finding.events else None
    return finding_entry(finding, scenario) | {"known": standing == "known", "standing": standing}
