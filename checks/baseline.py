"""Which findings are known: listed, but no reason to fail a run."""

from collections.abc import Sequence
from pathlib import Path

from allocheck.triage.catalogue import known_faults
from allocheck.checks.formats.baseline import read_baseline
from allocheck.checks.targets import TargetChoice

USUAL_FILE = Path("allocheck-baseline.toml")


def known_findings(baselines: Sequence[str], target: TargetChoice) -> dict[str, str]:
    return known_on(baselines, target.nomad.version if target.nomad else None)


def known_on(baselines: Sequence[str], version: tuple[int, ...] | None) -> dict[str, str]:
    """By ID, the reason. Each baseline is a file, or the word `catalogue`."""
    known: dict[str, str] = {}
    for baseline in baselines:
        if baseline.lower() != "catalogue":
            known |= read_baseline(Path(baseline).expanduser())
        elif version:
            for fault in known_faults().values():
                if fault.is_expected_on(version):
                    for finding_id in fault.findings:
                        known.setdefault(finding_id, f"catalogued as {fault.name}")
    return known
