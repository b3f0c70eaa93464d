"""All that the reports say, read once from the store, so that they never disagree."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

from allocheck.checks.findings import Finding
from allocheck.checks.rules import RULES_BY_ID
from allocheck.checks.rules.base import Severity
from allocheck.reports.effects import effects
from allocheck.reports.runs import FAILING, RunRecord, Standing, Verdict
from allocheck.reports.store import Store
from allocheck.reports.triggers import trigger_in_words
from allocheck.reports.words import describe, plural
from allocheck.triage.catalogue import KnownFault, version_in
from allocheck.triage.labels import fault_behind, resembled

STANDING_WORDS: Mapping[Standing, str] = {
    "new": "new",
    "failing": "still failing",
    "undecided": "undecided",
    "known": "known",
    "fixed": "fixed",
}


@dataclass(frozen=True)
class Entry:
    finding: Finding
    verdict: Verdict
    ways: Mapping[str, str]  # to reproduce it

    @property
    def promise(self) -> str:
        return RULES_BY_ID[self.finding.violation.rule].statement

    @property
    def standing(self) -> str:
        return STANDING_WORDS[self.verdict.standing]

    @property
    def fails(self) -> bool:
        return self.verdict.standing in FAILING

    @property
    def fault(self) -> KnownFault | None:
        return fault_behind(self.finding)

    @property
    def resembles(self) -> list[KnownFault]:
        return resembled(self.finding)

    @property
    def gist(self) -> str:
        return self.fault.title if self.fault else self.finding.summary

    @property
    def needs(self) -> str:
        return trigger_in_words(self.finding.trigger)

    @property
    def order(self) -> tuple[object, ...]:
        """New before known, and then the worst first."""
        finding = self.finding
        severity = get_args(Severity).index(finding.severity)
        return _gravity(self.verdict), severity, not finding.reproduced, finding.id

    @property
    def certainty(self) -> str:
        return certainty(self.finding)

    @property
    def steps(self) -> list[tuple[str, list[str]]]:
        """Each in words, with what it changed."""
        events, clusters = self.finding.events, self.finding.clusters
        told = [(describe(it), list(effects(*clusters[n : n + 2]))) for n, it in enumerate(events)]
        return told or [(line, []) for line in self.finding.trace]


@dataclass(frozen=True)
class Dossier:
    entries: list[Entry]  # the gravest first
    runs: list[RunRecord]  # the latest of each command on each target, newest first
    history: list[RunRecord]  # all, newest first

    @property
    def headline(self) -> str:
        counts = {
            word: sum(it.standing == word for it in self.entries)
            for word in STANDING_WORDS.values()
        }
        return (
            ", ".join(f"{count} {word}" for word, count in counts.items() if count) or "no findings"
        )


def read_dossier(store: Store) -> Dossier:
    history = store.runs()[::-1]
    latest: dict[tuple[str, str], RunRecord] = {}
    for run in history:
        latest.setdefault((run.command, run.target), run)
    entries = [
        Entry(finding, _verdict(finding.id, history), ways_to_reproduce(finding, store))
        for finding in store.findings()
    ]
    entries.sort(key=lambda entry: entry.order)
    return Dossier(entries, list(latest.values()), history)


def _gravity(verdict: Verdict) -> int:
    return get_args(Standing).index(verdict.standing)


def _verdict(finding_id: str, history: list[RunRecord]) -> Verdict:
    """The gravest of each target's last word on it."""
    last = {it.target: it.verdicts[finding_id] for it in history[::-1] if finding_id in it.verdicts}
    return min(last.values(), key=_gravity, default=Verdict("new"))


def certainty(finding: Finding) -> str:
    others = sorted(finding.shows_on.items(), key=lambda it: version_in(it[0]))
    also, never = ([name for name, shows in others if shows == wanted] for wanted in (True, False))
    return (
        _on_its_own_target(finding)
        + f" It shows on {', '.join(also)}." * bool(also)
        + f" It does not show on {', '.join(never)}." * bool(never)
    )


def _on_its_own_target(finding: Finding) -> str:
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
    if not finding.events:
        return {}
    flags, scenario = shlex.split(finding.provenance.target_flags), store.scenario_path(finding.id)
    folder = [] if store.folder == Path(".allocheck") else ["--out", str(store.folder)]
    pairs = zip(flags[::2], flags[1::2], strict=False)
    options = "".join(f", {key[2:]}={value!r}" for key, value in pairs if key[2:].isidentifier())
    name = finding.violation.rule.replace(".", "_").replace("-", "_")
    ways = {
        "Replay": shlex.join(["allocheck", "replay", finding.id, *flags, *folder]),
        "pytest": f"def test_{name}(): assert not allocheck.replay({str(scenario)!r}{options})",
    }
    if finding.on_nomad:
        ways["Script"] = f"python3 {shlex.quote(str(store.script_path(finding.id)))} PATH_TO_NOMAD"
    return ways
