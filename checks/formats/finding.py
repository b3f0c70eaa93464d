"""Finding files: all that is known about a finding, the recorded run included."""

import json
from pathlib import Path

from allocheck.checks.findings import Finding
from allocheck.checks.formats.codec import decode, encode
from allocheck.checks.formats.document import format_name, parse_document
from allocheck.checks.formats.scenario import check_events
from allocheck.checks.formats.text import MIB, read_text
from allocheck.checks.rules import RULES_BY_ID
from allocheck.spec.errors import InputError

VERSION = 1
_MOST_REPLAYS = 10**6
MAX_BYTES = 256 * MIB


def read_finding(path: Path) -> Finding:
    document = parse_document(read_text(path, MAX_BYTES), str(path), "finding", VERSION)
    finding = decode(Finding, document, str(path))
    if finding.violation.rule not in RULES_BY_ID:
        raise InputError(f"{path}: violation.rule: unknown rule {finding.violation.rule!r}")
    if len(finding.clusters) != len(finding.events) + 1:
        raise InputError(f"{path}: clusters: expected one more than there are events")
    if not 0 <= finding.reproduced <= finding.replays <= _MOST_REPLAYS:
        raise InputError(f"{path}: replays: expected between `reproduced` and {_MOST_REPLAYS}")
    check_events(finding.events, str(path))
    return finding


def format_finding(finding: Finding) -> str:
    document = {"format": format_name("finding", VERSION), **encode(finding)}
    return json.dumps(document, indent=1, ensure_ascii=False) + "\n"
