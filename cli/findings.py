"""How every searching command begins and ends its record."""

from argparse import Namespace

from allocheck.checks.baseline import known_findings
from allocheck.checks.targets import TargetChoice
from allocheck.cli.output import Output
from allocheck.reports.dossier import ways_to_reproduce
from allocheck.reports.publish import publish
from allocheck.reports.recorder import Recorder
from allocheck.reports.store import Store
from allocheck.reports.summary import finding_entry
from allocheck.reports.terminal import print_finding, print_reproduction


def begin(arguments: Namespace, target: TargetChoice) -> Recorder:
    known, store = known_findings(arguments.baseline or (), target), Store(arguments.out)
    store.prepare()
    # A file that cannot be read is told of now, rather than after the search.
    store.findings()
    store.runs()
    return Recorder(store, arguments.command, target.label, known)


def report_findings(recorder: Recorder, output: Output) -> list[dict[str, object]]:
    """Print each one that fails the run, list the others, and give the entries for `--json`."""
    store, verdicts, entries = recorder.store, recorder.record.verdicts, []
    for finding_id, finding in sorted(recorder.findings.items()):
        verdict = verdicts[finding_id]
        if verdict.standing != "known":
            print_finding(output.console, finding)
            print_reproduction(output.console, ways_to_reproduce(finding, store))
        entry = finding_entry(finding, store.scenario_path(finding_id) if finding.events else None)
        entries.append(entry | {"known": verdict.standing == "known", "standing": verdict.standing})
    output.say()
    for finding_id, verdict in sorted(verdicts.items()):
        if verdict.standing in ("known", "fixed"):
            reason = f": {verdict.note}" * bool(verdict.note)
            output.say(f"{verdict.standing:<7}{finding_id}{reason}", "dim")
    return entries


def conclude(recorder: Recorder, output: Output, summary: str, error: str = "") -> int:
    """Gives the exit status. `error` says why the run proves less than it should."""
    recorder.save(summary=summary, error=error)
    for note in recorder.record.notes:
        output.say(note, "yellow")
    output.say(summary, "bold")
    if error:
        output.say(f"Could not decide: {error}", "bold yellow")
    output.say(f"Report: {publish(recorder.store)[1]}")
    return 1 if recorder.fails else 2 if error else 0
