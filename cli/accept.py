"""`allocheck accept`: add stored findings to a baseline."""

from argparse import Namespace
from pathlib import Path

from allocheck.cli.output import Output
from allocheck.errors import InputError
from allocheck.reports.store import Store
from allocheck.reports.summary import finding_entry
from allocheck.triage.baseline import USUAL_FILE, is_catalogue
from allocheck.triage.baseline_file import Accepted, accept
from allocheck.triage.identity import causes_of


def run(arguments: Namespace, output: Output) -> int:
    store = Store(arguments.out)
    findings = [store.load(it) for it in dict.fromkeys(map(str.lower, arguments.findings))]
    reason = arguments.reason.strip().encode(errors="replace").decode()
    if not reason:
        raise InputError("--reason: say why this finding is no cause to fail a run")
    files = [it for it in arguments.baseline or () if not is_catalogue(it)]
    path = Path(files[0]).expanduser() if files else USUAL_FILE
    accept(path, {it.id: Accepted(reason, tuple(map(str, causes_of(it)))) for it in findings})
    for finding in findings:
        output.say(f"{finding.id} is now known to runs with --baseline {path}")
        if finding.events and finding.trigger is None and not finding.choices:
            output.say(
                "  It has no trigger yet, so only runs on this --out can match it. To give it one, "
                "run `allocheck shrink` on it, and accept the result.",
                "yellow",
            )
    entries = [finding_entry(it, None) | {"known": True} for it in findings]
    output.result(entries, baseline=str(path))
    return 0
