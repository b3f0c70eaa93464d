"""`allocheck replay`"""

import os
from argparse import Namespace
from pathlib import Path

from allocheck.checks.catalogue import known_faults
from allocheck.checks.findings import runs_to_rule_out
from allocheck.checks.formats.scenario import read_scenario
from allocheck.checks.replay import USUAL_RUNS, replay
from allocheck.cli.output import Output
from allocheck.cli.targets import target_of
from allocheck.reports.store import FINDING_ID, Store
from allocheck.reports.summary import finding_entry
from allocheck.reports.terminal import print_finding, print_steps
from allocheck.reports.words import plural
from allocheck.spec.errors import InputError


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
