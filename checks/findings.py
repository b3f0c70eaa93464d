"""A finding: a violation, shrunk, then confirmed alone on a fresh target."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from typing import Any

from allocheck.checks.judge import Run
from allocheck.checks.rules import rule_of
from allocheck.checks.rules.base import Severity
from allocheck.checks.targets.choice import TargetChoice
from allocheck.checks.violations import Violation, digest_id
from allocheck.spec.model import Cluster
from allocheck.spec.model.events import Event
from allocheck.target import Target

VETTED = "vetted"  # the engine that plays scenarios which an unchanged Nomad has passed
VETTED_FROM = (2, 0, 5)  # an older release has faults that those were not chosen to avoid
_MISS_CHANCE = 0.01
_MOST_RUNS = 500
_MOST_LOG_CHARACTERS = 50_000


@dataclass(frozen=True)
class Provenance:
    target: str  # in words
    target_flags: str  # what selects it on a command line
    engine: str
    seed: int
    allocheck: str  # its version
    nomad_version: tuple[int, ...] | None = None  # None for any other target

    @property
    def is_vetted(self) -> bool:
        """Whether the scenario is one that an unchanged build of this target has passed."""
        return self.engine == VETTED and (self.nomad_version or ()) >= VETTED_FROM


@dataclass(frozen=True)
class Finding:
    id: str  # from its rule and trigger; without a trigger, from the scenario as it was hit
    violation: Violation
    events: tuple[Event, ...]
    clusters: tuple[Cluster, ...]  # recorded: the empty one, then one after each event
    provenance: Provenance
    original_events: int
    shrunk: bool = False  # False if time ran out first
    reproduced: int = 0
    replays: int = 0  # on a fresh target; 0 if time ran out first
    log: str = ""
    choices: tuple[str, ...] = ()  # the model checker's, where the canonical ones do not show it
    trace: tuple[str, ...] = ()  # in place of events, where no scenario can tell it
    shows_on: Mapping[str, bool] = field(default_factory=dict)  # other targets that it was tried on
    trigger: tuple[str, ...] | None = None  # sorted; None until an experiment has established it
    # Other rules and triggers under which the same cause showed, each as "rule: ingredient ...".
    variants: tuple[str, ...] = ()
    account: tuple[str, ...] = ()  # the scheduler's own, of the breaking step

    @property
    def severity(self) -> Severity:
        return rule_of(self.violation.rule).severity

    @property
    def traceback(self) -> tuple[str, ...]:
        return tuple(line for it in self.clusters[-1].incidents for line in it.traceback)

    @property
    def on_nomad(self) -> bool:
        return self.provenance.nomad_version is not None

    @property
    def summary(self) -> str:
        return f"{self.violation.expected}; {self.violation.observed}"


def merit(finding: Finding) -> tuple[bool, bool, bool, int]:
    """A sort key: of two findings with one cause, the greater is the better one to report."""
    return finding.reproduced > 0, finding.shrunk, finding.replays > 0, -len(finding.events)


def provenance_of(target: TargetChoice, engine: str, seed: int) -> Provenance:
    ours = version("allocheck")
    return Provenance(target.label, target.flags, engine, seed, ours, target.nomad_version)


def recorded(run: Run, violation: Violation, target: Target) -> dict[str, Any]:
    """The fields of a finding that a run gives: up to the breach, and without the no-ops."""
    kept = [index for index in range(violation.step + 1) if index not in run.no_ops]
    return {
        "violation": replace(violation, step=len(kept) - 1),
        "events": tuple(run.events[index] for index in kept),
        "clusters": (run.clusters[0], *(run.clusters[index + 1] for index in kept)),
        "log": target.log()[-_MOST_LOG_CHARACTERS:],
    }


def finding_of(run: Run, violation: Violation, target: Target, provenance: Provenance) -> Finding:
    """The finding as it was hit: neither shrunk nor confirmed."""
    fields = recorded(run, violation, target)
    events = fields["events"]
    unshrunk = digest_id(violation.rule, ("unshrunk", violation.symptom, repr(events)))
    return Finding(unshrunk, **fields, provenance=provenance, original_events=len(events))


def runs_to_rule_out(hits: int, tries: int) -> int:
    """How many clean runs make it under 1% likely that a fault with this record was missed.

    The rate is estimated with one more miss than was seen: 5 of 5 does not prove "always".
    """
    rate = max(hits, 0.5) / (tries + 1)
    return min(_MOST_RUNS, math.ceil(math.log(_MISS_CHANCE) / math.log(1 - rate)))
