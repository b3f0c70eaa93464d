"""What `replay`, `shrink` and `--around` are given: a file, a finding or a catalogued fault."""

import os
from dataclasses import dataclass
from pathlib import Path

from allocheck.checks.findings import Finding, runs_to_rule_out
from allocheck.checks.rules import is_rule
from allocheck.checks.targets.choice import TargetChoice
from allocheck.errors import InputError
from allocheck.reports.store import Store
from allocheck.spec.model.events import Event
from allocheck.triage.baseline import Baseline
from allocheck.triage.baseline_file import FINDING_ID
from allocheck.triage.catalogue import fault_named
from allocheck.triage.replay import USUAL_RUNS, Replay, replay
from allocheck.triage.scenario_file import read_scenario


@dataclass(frozen=True)
class Subject:
    events: tuple[Event, ...]
    path: Path
    least: int = USUAL_RUNS  # how many clean runs to trust, on a target that answers at random
    stored: Finding | None = None

    def replay_on(self, target: TargetChoice, runs: int | None, baseline: Baseline) -> Replay:
        return replay(self.events, target, runs, self.least, stored=self.stored, baseline=baseline)


def subject_of(given: str, out: Path) -> Subject:
    name, path = given.lower(), Path(given)
    is_an_id = FINDING_ID.fullmatch(name) or is_rule(name.rpartition("-")[0])
    if not os.path.isfile(path) and is_an_id:
        store = Store(out)
        stored = store.load(name)
        if not stored.events:
            command = f"allocheck {stored.provenance.engine}"
            raise InputError(f"{name}: it has no scenario; run `{command}` again")
        least = max(USUAL_RUNS, runs_to_rule_out(stored.reproduced, stored.replays or 20))
        return Subject(stored.events, store.scenario_path(name), least, stored)
    if not os.path.isfile(path) and (fault := fault_named(name)):
        path = fault.scenario.with_stem(name)
        return Subject(read_scenario(path), path, max(USUAL_RUNS, fault.runs))
    return Subject(read_scenario(path), path)
