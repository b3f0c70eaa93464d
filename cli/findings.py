"""The start and the end of a run that stores findings: its baseline, its record and its report."""

from argparse import Namespace

from allocheck.checks.rules import RULES
from allocheck.checks.targets.choice import TargetChoice
from allocheck.cli.output import Output
from allocheck.reports.contents import Entry, ways_to_reproduce
from allocheck.reports.publish import publish
from allocheck.reports.recorder import Recorder
from allocheck.reports.store import Store
from allocheck.reports.summary import stored_entry
from allocheck.reports.terminal import print_entries
from allocheck.triage.baseline import Baseline, load_baseline


def baseline_of(arguments: Namespace, target: TargetChoice) -> Baseline:
    return load_baseline(arguments.baseline or (), target.nomad_version, Store(arguments.out).get)


def begin(arguments: Namespace, target: TargetChoice) -> Recorder:
    baseline, store = baseline_of(arguments, target), Store(arguments.out)
    store.prepare()
    # A stored file that cannot be read fails the run here, rather than after the search.
    store.findings()
    store.runs()
    recorder = Recorder(store, arguments.command, target.label, baseline)
    if target.skipped and (
        getattr(arguments, "rules", None) or getattr(arguments, "skip_rules", None)
    ):
        judged = f"{len(RULES) - len(target.skipped)} of {len(RULES)}"
        recorder.note(f"Only {judged} rules were judged; --rules and --skip-rules choose them.")
    return recorder


def report_findings(recorder: Recorder, output: Output) -> list[dict[str, object]]:
    """Print the run's findings, and give their entries for `--json`."""
    store, verdicts = recorder.store, recorder.record.verdicts
    entries = [
        Entry(it, verdicts[key], ways_to_reproduce(it, store))
        for key, it in recorder.findings.items()
    ]
    print_entries(output.console, entries)
    for finding_id in sorted(key for key, it in verdicts.items() if it.standing == "fixed"):
        output.say(f"fixed  {finding_id}", "dim")
    return [stored_entry(it, store) for it in sorted(entries, key=lambda it: it.order)]


def conclude(recorder: Recorder, output: Output, summary: str, error: str = "") -> int:
    """Gives the exit status. `error` says why the run proves less than it should."""
    recorder.save(summary=summary, error=error)
    output.warn(recorder.record.notes)
    output.say(summary, "bold")
    if error:
        output.say(f"Could not decide: {error}", "bold yellow")
    output.say(f"Report: {publish(recorder.store)[1]}")
    return 1 if recorder.fails else 2 if error else 0
