"""Finding files: all that is known about a finding, the recorded run included."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from allocheck.checks.findings import Finding
from allocheck.checks.rules import is_rule
from allocheck.checks.violations import first_release_id
from allocheck.codec import decode
from allocheck.documents import Format
from allocheck.errors import InputError
from allocheck.files import MIB, read_text
from allocheck.nomad.binaries import version_in
from allocheck.triage.baseline_file import FINDING_ID, cause_problem
from allocheck.triage.scenario_file import check_events

FORMAT = Format("finding", 2)
_MOST_REPLAYS = 10**6
MAX_BYTES = 256 * MIB


def read_finding(path: Path) -> Finding:
    document = FORMAT.parse(read_text(path, MAX_BYTES), str(path))
    finding = decode(Finding, document if "id" in document else _from_1(document), str(path))
    if not FINDING_ID.fullmatch(finding.id):  # it names a folder
        raise InputError(f"{path}: id: not a finding's ID")
    for text in finding.variants:
        if problem := cause_problem(text):
            raise InputError(f"{path}: variants: {problem}")
    if not is_rule(finding.violation.rule):
        raise InputError(f"{path}: violation.rule: unknown rule {finding.violation.rule!r}")
    if len(finding.clusters) != len(finding.events) + 1:
        raise InputError(f"{path}: clusters: expected one more than there are events")
    if not 0 <= finding.reproduced <= finding.replays <= _MOST_REPLAYS:
        raise InputError(f"{path}: replays: expected between `reproduced` and {_MOST_REPLAYS}")
    check_events(finding.events, str(path))
    return _with_nomad_version(finding)


def _with_nomad_version(finding: Finding) -> Finding:
    """Files of version 1, and the first of version 2, tell the release only in text: the flags
    begin with `--nomad`, and the target is "Nomad 1.9.7"."""
    old = finding.provenance
    if finding.on_nomad or not old.target_flags.startswith("--nomad "):
        return finding
    return replace(finding, provenance=replace(old, nomad_version=version_in(old.target)))


def _from_1(document: dict[str, Any]) -> dict[str, Any]:
    """Version 1 stored the words that its ID was a hash of, and not the ID."""
    violation = document.get("violation")
    if not isinstance(violation, dict) or not isinstance(tags := violation.get("tags"), list):
        return document  # for the decoder to refuse
    rest = {key: value for key, value in violation.items() if key != "tags"}
    finding_id = first_release_id(str(violation.get("rule")), map(str, tags))
    return document | {"id": finding_id, "violation": rest}


def format_finding(finding: Finding) -> str:
    return FORMAT.text(finding)
