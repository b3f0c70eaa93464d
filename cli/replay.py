"""`allocheck replay`: play one scenario on one target, or on several releases, and judge it."""

import os
from argparse import Namespace
from dataclasses import replace

from allocheck.checks.findings import Finding
from allocheck.cli.against import name_of
from allocheck.cli.findings import baseline_of
from allocheck.cli.output import Output
from allocheck.cli.subjects import Subject, subject_of
from allocheck.cli.targets import target_of
from allocheck.nomad.features import Unsupported
from allocheck.reports.contents import Entry
from allocheck.reports.runs import Verdict
from allocheck.reports.store import Store
from allocheck.reports.summary import finding_entry
from allocheck.reports.terminal import print_entries, print_steps
from allocheck.reports.words import plural
from allocheck.triage.baseline import Baseline


def run(arguments: Namespace, output: Output) -> int:
    subject = subject_of(arguments.scenario, arguments.out)
    if len(releases := _releases(arguments)) > 1:
        return _on_several(arguments, releases, subject, output)
    target, stored = target_of(arguments, output), subject.stored
    baseline = baseline_of(arguments, target)
    if stored and stored.provenance.target != target.label:
        output.notify(f"This was found on {stored.provenance.target}; replaying on {target.label}.")

    result = subject.replay_on(target, arguments.runs, baseline)
    last, entries = result.last, [_entry(it, baseline) for it in result.findings]
    if last.no_ops or not any(it.fails for it in entries):
        print_steps(output.console, last.events, last.clusters, no_ops=last.no_ops)
    print_entries(output.console, entries, most=None)
    output.warn(baseline.warnings)
    verdict = plural(len(entries), "finding") if entries else "No rule broken"
    output.say(f"{verdict} in {plural(result.runs, 'run')} on {target.label}.", "bold")
    output.result(_as_json(entries, subject), runs=result.runs)
    return 1 if any(it.fails for it in entries) else 0


def _entry(finding: Finding, baseline: Baseline) -> Entry:
    reason = baseline.reason_for(finding)
    return Entry(finding, Verdict("known", reason) if reason else Verdict("new"), {})


def _as_json(entries: list[Entry], subject: Subject) -> list[dict[str, object]]:
    ordered = sorted(entries, key=lambda it: it.order)
    return [finding_entry(it.finding, subject.path) | {"known": not it.fails} for it in ordered]


def _releases(arguments: Namespace) -> list[str]:
    """The binaries that `--nomad` lists. A file's path is one, even if it holds a comma."""
    given = arguments.nomad or ""
    names = [given] if os.path.isfile(given) else [each.strip() for each in given.split(",")]
    return list(dict.fromkeys(filter(None, names)))


def _on_several(arguments: Namespace, releases: list[str], subject: Subject, output: Output) -> int:
    """Print each finding once, and then which releases have it.

    A finding is known only if it is known on every release that has it.
    """
    targets = [target_of(Namespace(**vars(arguments) | {"nomad": it}), output) for it in releases]
    entries: dict[str, Entry] = {}
    shown: dict[str, dict[str, Finding] | None] = {}
    stored, warnings = subject.stored, list[str]()
    for target in targets:
        baseline = baseline_of(arguments, target)
        warnings += baseline.warnings
        try:
            found = subject.replay_on(target, arguments.runs, baseline).findings
        except Unsupported:
            shown[name_of(target)] = None
            continue
        shown[name_of(target)] = {each.id: each for each in found}
        for entry in (_entry(it, baseline) for it in found):
            key = entry.finding.id
            entries[key] = min(entries.get(key, entry), entry, key=lambda it: it.order)
    print_entries(output.console, list(entries.values()), most=None)
    for name, its in shown.items():
        hits = (f"{key} ({it.reproduced} of {it.replays})" for key, it in (its or {}).items())
        said = "n/a: it lacks a feature that the scenario uses" if its is None else ", ".join(hits)
        output.say(f"{name:<14} {said or 'clean'}", "bold red" if its else "")
    output.warn(dict.fromkeys(warnings))
    if stored:
        tried = {name: stored.id in its for name, its in shown.items() if its is not None}
        Store(arguments.out).save(replace(stored, shows_on={**stored.shows_on, **tried}))
    by_release = {name: None if its is None else sorted(its) for name, its in shown.items()}
    output.result(_as_json(list(entries.values()), subject), releases=by_release)
    return 1 if any(it.fails for it in entries.values()) else 0
