"""Exploring one profile, and turning what it finds into findings."""

import json
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

from allocheck.checks.explore.interleaved import Interleaved
from allocheck.checks.explore.profiles import Profile
from allocheck.checks.explore.search import Action, Exploration, Path, Search
from allocheck.checks.explore.sequences import Sequences
from allocheck.checks.explore.sequential import Sequential
from allocheck.checks.explore.symmetry import Keys
from allocheck.checks.findings import Finding, provenance_of
from allocheck.checks.planted import patches_of
from allocheck.checks.planted.patches import patched
from allocheck.checks.targets.choice import TargetChoice
from allocheck.checks.violations import Violation
from allocheck.codec import encode
from allocheck.spec.model import Cluster


@dataclass(kw_only=True)
class Explored(Exploration):
    profile: Profile
    seconds: float
    findings: list[Finding]


def explore(
    profile: Profile, target: TargetChoice, has_time: Callable[[], bool], keep_graph: bool = False
) -> Explored:
    started = time.monotonic()
    with closing(target.open(())) as judge, patched(patches_of(target.faults)):
        model: Any
        if target.factory:
            model = Sequences(profile, judge)
        elif profile.interleaved:
            model = Interleaved(profile, Keys(), skipped=target.skipped)
        else:
            model = Sequential(profile, Keys(), judge.rules)
        result = Search(model, profile.depth, keep_graph=keep_graph).run(has_time)
    seconds = time.monotonic() - started
    findings = [_finding(*each, target) for each in result.counterexamples.values()]
    return Explored(**vars(result), profile=profile, seconds=seconds, findings=findings)


def _finding(violation: Violation, path: Path, target: TargetChoice) -> Finding:
    provenance = provenance_of(target, "explore", 0)
    events = tuple(action.event for action in path if not isinstance(action.event, str))
    finding = Finding(
        violation.symptom, violation, (), (Cluster(),), provenance, len(events), shrunk=True
    )
    if len(events) < len(path):  # no scenario can say in which order schedulers move
        return replace(finding, trace=tuple(map(_in_words, path)))
    # Where the canonical choices show it too, the scenario alone is the whole counterexample.
    for choices in ((), tuple(choice for action in path for choice in action.choices)):
        with closing(target.open(choices)) as judge:
            run = judge.play(events)
        if shown := run.violation(violation.rule):
            break
    finding = replace(finding, events=tuple(run.events), clusters=tuple(run.clusters))
    # A cycle breaks no rule in any one step, so no replay can confirm it.
    return replace(finding, choices=choices, reproduced=int(bool(shown)), replays=int(bool(shown)))


def _in_words(action: Action) -> str:
    if isinstance(action.event, str):
        return action.event + f", choosing {' '.join(action.choices)}" * bool(action.choices)
    return json.dumps(encode(action.event))
