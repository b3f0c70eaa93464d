"""`allocheck accept`"""

from argparse import Namespace
from pathlib import Path

from allocheck.checks.baseline import USUAL_FILE
from allocheck.checks.formats.baseline import accept
from allocheck.cli.output import Output
from allocheck.reports.store import Store
from allocheck.reports.summary import finding_entry
from allocheck.spec.errors import InputError


def run(arguments: Namespace, output: Output) -> int:
    finding = Store(arguments.out).load(arguments.finding.lower())
    reason = arguments.reason.strip().encode(errors="replace").decode()
    if not reason:
        raise InputError("--reason: say why this finding is no cause to fail a run")
    files = [it for it in arguments.baseline or () if it.lower() != "catalogue"]
    path = Path(files[0]).expanduser() if files else USUAL_FILE
    accept(path, finding.id, reason)
    output.say(f"{finding.id} is now known to runs with --baseline {path}")
    output.result([finding_entry(finding, None) | {"known": True}], baseline=str(path))
    return 0
