"""What the reports say. Each rendering only lays this out, so that they never disagree."""

import shlex
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

from allocheck.checks.findings import Finding
from allocheck.checks.rules import rule_of
from allocheck.checks.rules.base import Severity
from allocheck.nomad.binaries import version_in
from allocheck.reports.effects import effects
from allocheck.reports.runs import FAILING, RunRecord, Standing, Verdict
from allocheck.reports.store import Store
from allocheck.reports.triggers import trigger_in_words
from allocheck.reports.words import describe, plural
from allocheck.spec.model import Cluster
from allocheck.spec.model.events import Event
from allocheck.triage.labels import fault_behind, resembled

_MOST_EXEMPTIONS_TOLD = 5


class Entry:
    """What a report says of one finding. `ways` are those to reproduce it, by their titles."""

    def __init__(self, finding: Finding, verdict: Verdict, ways: Mapping[str, str]) -> None:
        self.finding, self.verdict, self.ways = finding, verdict, ways
        self.standing = "still failing" if verdict.standing == "failing" else verdict.standing
        self.fails = verdict.standing in FAILING
        self.promise = rule_of(finding.violation.rule).statement
        self.facts = {
            "Expected": finding.violation.expected,
            "Observed": finding.violation.observed,
        }
        if finding.trigger is not None:
            self.facts["Needs"] = trigger_in_words(finding.trigger)
        # A finding that no scenario can tell has a trace in words in place of events.
        traced = [(line, list[str]()) for line in finding.trace]
        self.steps = steps_in_words(finding.events, finding.clusters) or traced
        self.certainty = _on_its_own_target(finding) + _on_other_targets(finding)
        self.fault, self.resembles = fault_behind(finding), resembled(finding)
        self.gist = self.fault.title if self.fault else finding.summary
        # New before known, then the worst first, then confirmed before unconfirmed.
        severity = get_args(Severity).index(finding.severity)
        self.order = _gravity(verdict), severity, not finding.reproduced, finding.id


@dataclass(frozen=True)
class Report:
    """All that an output folder holds."""

    entries: list[Entry]  # the gravest first
    runs: list[RunRecord]  # the latest of each command on each target, newest first
    history: list[RunRecord]  # all, newest first

    @property
    def headline(self) -> str:
        counts = Counter(it.standing for it in self.entries)
        parts = [f"{count} {word}" for word, count in counts.items()]
        parts += ["could not decide"] * any(it.error for it in self.runs)
        return ", ".join(parts) or "no findings"


def read_report(store: Store) -> Report:
    history = store.runs()[::-1]
    latest: dict[tuple[str, str], RunRecord] = {}
    for run in history:
        latest.setdefault((run.command, run.subject), run)
    entries = [
        Entry(finding, _verdict(finding.id, history), ways_to_reproduce(finding, store))
        for finding in store.findings()
    ]
    return Report(sorted(entries, key=lambda it: it.order), list(latest.values()), history)


def steps_in_words(
    events: Sequence[Event], clusters: Sequence[Cluster]
) -> list[tuple[str, list[str]]]:
    """Each event, with what it changed. `clusters` were recorded around the events."""
    return [(describe(it), list(effects(*clusters[n : n + 2]))) for n, it in enumerate(events)]


def most_used(excused: Mapping[str, int]) -> list[tuple[str, int]]:
    """The few exemptions that a run's summary names, with how often each fired."""
    return Counter(excused).most_common(_MOST_EXEMPTIONS_TOLD)


def _gravity(verdict: Verdict) -> int:
    return get_args(Standing).index(verdict.standing)


def _verdict(finding_id: str, history: list[RunRecord]) -> Verdict:
    """Each target has its latest verdict on a finding. This is the gravest of those."""
    last = {
        it.subject: it.verdicts[finding_id] for it in history[::-1] if finding_id in it.verdicts
    }
    return min(last.values(), key=_gravity, default=Verdict("new"))


def _on_other_targets(finding: Finding) -> str:
    said = ""
    for shows, verb in ((True, "shows"), (False, "does not show")):
        if names := [name for name, it in finding.shows_on.items() if it == shows]:
            said += f" It {verb} on {', '.join(sorted(names, key=version_in))}."
    return said


def _on_its_own_target(finding: Finding) -> str:
    """How sure the finding is, and how far it was shrunk."""
    target, replays = finding.provenance.target, finding.replays
    if finding.provenance.engine == "prove":
        return "Refuted by the solver, and then again with these concrete values."
    if finding.provenance.engine == "explore":
        chosen = " It needs the recorded choices, so replay it by its ID." * bool(finding.choices)
        return f"Found by exhaustive search on {target}; nothing shorter shows it there.{chosen}"
    if not replays:
        seen = f"Seen on {target}, but unconfirmed: time ran out"
    elif not finding.reproduced:
        seen = f"Seen on {target}, but unconfirmed: it did not show again in {replays} replays"
    else:
        seen = f"Reproduced {finding.reproduced} of {replays} times alone on {target}"
    if finding.provenance.engine in ("replay", "regress"):
        return f"{seen}."
    if finding.trigger and not finding.shrunk:
        return f"Matched by experiment to a known trigger on {target}, and so not fully shrunk."
    size = f"from {finding.original_events} to {plural(len(finding.events), 'event')}"
    if finding.shrunk:
        return f"{seen}. Shrunk {size}."
    return f"{seen}. Not fully shrunk ({size}); `allocheck shrink` finishes it."


def ways_to_reproduce(finding: Finding, store: Store) -> dict[str, str]:
    """Lines to paste, by their titles: a command, a test and, for Nomad, a script."""
    if not finding.events:
        return {}
    flags, scenario = shlex.split(finding.provenance.target_flags), store.scenario_path(finding.id)
    folder = [] if store.folder == Path(".allocheck") else ["--out", str(store.folder)]
    pairs = zip(flags[::2], flags[1::2], strict=False)
    options = "".join(f", {key[2:]}={value!r}" for key, value in pairs if key[2:].isidentifier())
    name = finding.id.replace(".", "_").replace("-", "_")
    ways = {
        "Replay": shlex.join(["allocheck", "replay", finding.id, *flags, *folder]),
        "pytest": f"def test_{name}(): assert not allocheck.replay({str(scenario)!r}{options})",
    }
    if finding.on_nomad:
        ways["Script"] = f"python3 {shlex.quote(str(store.script_path(finding.id)))} PATH_TO_NOMAD"
    return ways
