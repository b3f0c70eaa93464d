"""`allocheck explore`: visit every reachable state within bounds."""

import math
import os
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace

from allocheck.checks.explore.profiles import PROFILES, PROFILES_BY_NAME, Profile, profile_for
from allocheck.checks.explore.run import Explored
from allocheck.checks.findings import Finding
from allocheck.cli.findings import begin, conclude, report_findings
from allocheck.cli.interrupts import deferred_interrupts
from allocheck.cli.output import Output
from allocheck.cli.targets import target_of
from allocheck.errors import InputError
from allocheck.files import write_atomically
from allocheck.fuzz.pool import Pool
from allocheck.fuzz.verification import Explore
from allocheck.reports.exploration import bounds_in_words, event_kinds, graph_as_dot
from allocheck.reports.words import plural
from allocheck.triage.replay import named_on

_MOST_STATES_DRAWN = 2000


def run(arguments: Namespace, output: Output) -> int:
    target = target_of(arguments, output)
    profiles = _profiles(
        arguments, [profile_for(target.features())] if target.factory else PROFILES
    )
    if target.faults and all(profile.interleaved for profile in profiles):
        raise InputError("--fault: this profile checks the reference alone, so it would not show")
    if target.factory and any(profile.interleaved for profile in profiles):
        raise InputError("--profile interleaving: it checks the reference alone, not a --target")
    recorder = begin(arguments, target)
    drawn = arguments.graph is not None
    units = [Explore(each, target, arguments.limit or math.inf, drawn) for each in profiles]
    results: list[Explored] = []
    findings: dict[str, Finding] = {}
    with deferred_interrupts() as interrupted, Pool(workers=arguments.workers) as pool:
        for result in pool.each(units, interrupted):
            results.append(result)
            for finding in named_on(target, result.findings, recorder.baseline):
                if len(finding.events) < len(findings.setdefault(finding.id, finding).events):
                    findings[finding.id] = finding
                recorder.keep(findings[finding.id])
            _print_profile(result, output)
    complete = len(results) == len(units) and all(result.complete for result in results)
    states = sum(result.states for result in results)
    entries = report_findings(recorder, output)
    extent = "all within the bounds" if complete else "not all within the bounds"
    summary = f"{plural(len(entries), 'finding')} in {plural(states, 'state')}: {extent}."
    status = conclude(recorder, output, summary, "" if complete else "the search was cut short")
    if drawn and results:
        if states > _MOST_STATES_DRAWN:
            limit = f"the limit of {_MOST_STATES_DRAWN}"
            raise InputError(f"--graph: {states} states are more than {limit}; lower --depth")
        write_atomically(arguments.graph, graph_as_dot(results[0].graph))
    output.result(entries, states=states, complete=complete, profiles=list(map(_entry, results)))
    return status


def _profiles(arguments: Namespace, usual: Sequence[Profile]) -> list[Profile]:
    by_name = PROFILES_BY_NAME | {it.name: it for it in usual}
    names = arguments.profile.lower().split(",") if arguments.profile else [it.name for it in usual]
    for name in names:
        if name not in by_name:
            raise InputError(f"--profile {name}: expected one of: {', '.join(by_name)}")
    if arguments.graph and len(names) > 1:
        raise InputError("--graph: it draws one profile; choose it with --profile")
    if arguments.graph and os.path.isdir(arguments.graph):
        raise InputError(f"--graph {arguments.graph}: that is a folder")
    return [
        replace(
            profile,
            nodes=arguments.nodes or profile.nodes,
            jobs=profile.jobs[: arguments.jobs],
            depth=arguments.depth or profile.depth,
        )
        for profile in (by_name[name] for name in dict.fromkeys(names))
    ]


def _print_profile(result: Explored, output: Output) -> None:
    verdict = "exhausted" if result.complete else "stopped" if result.findings else "out of time"
    output.say(f"{result.profile.name}: {bounds_in_words(result.profile)}", "bold")
    output.say(f"  events: {', '.join(event_kinds(result.profile))}", "dim")
    size = f"{plural(result.states, 'state')}, {plural(result.transitions, 'transition')}"
    speed = f"{result.seconds:.1f} s, {result.states / result.seconds:,.0f} states a second"
    output.say(f"  {verdict}: {size}, {speed}")


def _entry(result: Explored) -> dict[str, object]:
    profile = result.profile
    return {
        "name": profile.name,
        "nodes": profile.nodes,
        "jobs": len(profile.jobs),
        "depth": profile.depth,
        "states": result.states,
        "transitions": result.transitions,
        "complete": result.complete,
        "seconds": round(result.seconds, 2),
    }
