"""Printing stored findings, as every searching command does."""

from collections.abc import Iterable

from allocheck.checks.findings import Finding
from allocheck.cli.output import Output
from allocheck.reports.store import Store
from allocheck.reports.summary import finding_entry
from allocheck.reports.terminal import print_finding, print_reproduction


def report_findings(
    findings: Iterable[Finding], store: Store, output: Output
) -> list[dict[str, object]]:
    """Print each one, and give the entries for `--json`."""
    entries = []
    for finding in sorted(findings, key=lambda each: each.id):
        scenario = store.scenario_path(finding.id) if finding.events else None
        print_finding(output.console, finding)
        if scenario:
            script = store.script_path(finding.id)
            print_reproduction(output.console, finding, store.folder, scenario, script)
        entries.append(finding_entry(finding, scenario))
    output.say()
    return entries
