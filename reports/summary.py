"""Findings as the `--json` output lists them."""

from pathlib import Path

from allocheck.triage.catalogue import fault_behind
from allocheck.checks.findings import Finding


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
        "catalogue": fault.name if fault else None,
    }
