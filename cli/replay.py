"""`allocheck replay`"""

import os
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from allocheck.triage.catalogue import known_faults
from allocheck.checks.findings import Finding, runs_to_rule_out
from allocheck.checks.formats.baseline import FINDING_ID
from allocheck.checks.formats.scenario import read_scenario
from allocheck.checks.replay import USUAL_RUNS, replay
from allocheck.cli.against import name_of
from allocheck.cli.output import Output
from allocheck.cli.targets import target_of
from allocheck.nomad.abilities import Unsupported
from allocheck.reports.store import Store
from allocheck.reports.summary import finding_entry
from allocheck.reports.terminal import print_finding, print_steps
from allocheck.reports.words import plural
from allocheck.spec.errors import InputError
from allocheck.spec.events import Event


def run(arguments: Namespace, output: Output) -> int:
    name, path, stored, least = (
        arguments.scenario.lower(),
        Path(arguments.scenario),
        None,
        USUAL_RUNS,
    )
    if FINDING_ID.fullmatch(name) and not os.path.isfile(path):
        store = Store(arguments.out)
        stored, path = store.load(name), store.scenario_path(name)
        if not stored.events:
            raise InputError(
                f"{name}: it has no scenario; run `allocheck {stored.provenance.engine}` again"
            )
        least = max(least, runs_to_rule_out(stored.reproduced, stored.replays or 20))
    elif name in known_faults() and not os.path.isfile(path):
        fault = known_faults()[name]
        path, least = fault.scenario, max(least, fault.runs)
    events = stored.events if stored else read_scenario(path)
    if len(releases := _releases(arguments)) > 1:
        return _on_several(arguments, releases, events, path, stored, least, output)
    target = target_of(arguments, output)
    if stored and stored.provenance.target != target.label:
        output.notify(f"This was found on {stored.provenance.target}; replaying on {target.label}.")

    choices = stored.choices if stored and stored.provenance.engine == "explore" else None
    result = replay(events, target, arguments.runs, least, choices)
    last = result.last
    if last.no_ops or not result.findings:
        print_steps(output.console, last.events, last.clusters, no_ops=last.no_ops)
    for finding in result.findings:
        print_finding(output.console, finding)
    output.say()
    verdict = plural(len(result.findings), "finding") if result.findings else "No rule broken"
    output.say(f"{verdict} in {plural(result.runs, 'run')} on {target.label}.", "bold")
    output.result([finding_entry(each, path) for each in result.findings], runs=result.runs)
    return 1 if result.findings else 0


def _releases(arguments: Namespace) -> list[str]:
    """A path may hold a comma."""
    given = arguments.nomad or ""
    names = [given] if os.path.isfile(given) else [each.strip() for each in given.split(",")]
    return list(dict.fromkeys(filter(None, names)))


def _on_several(
    arguments: Namespace,
    releases: list[str],
    events: Sequence[Event],
    path: Path,
    stored: Finding | None,
    least: int,
    output: Output,
) -> int:
    """Each finding once, then which releases have it."""
    targets = [target_of(Namespace(**vars(arguments) | {"nomad": it}), output) for it in releases]
    findings: dict[str, Finding] = {}
    shown: dict[str, dict[str, Finding] | None] = {}
    for target in targets:
        try:
            found = replay(events, target, arguments.runs, least).findings
            shown[name_of(target)] = {each.id: each for each in found}
            findings = {each.id: each for each in found} | findings
        except Unsupported:
            shown[name_of(target)] = None
    for finding in findings.values():
        print_finding(output.console, finding)
    output.say()
    for name, its in shown.items():
        hits = (f"{key} ({it.reproduced} of {it.replays})" for key, it in (its or {}).items())
        said = "n/a: it lacks a feature that the scenario uses" if its is None else ", ".join(hits)
        output.say(f"{name:<14} {said or 'clean'}", "bold red" if its else "")
    if stored:
        tried = {name: stored.id in its for name, its in shown.items() if its is not None}
        Store(arguments.out).save(replace(stored, shows_on={**stored.shows_on, **tried}))
    by_release = {name: None if its is None else sorted(its) for name, its in shown.items()}
    output.result([finding_entry(each, path) for each in findings.values()], releases=by_release)
    return 1 if findings else 0
