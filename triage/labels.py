"""What the catalogue can say of a finding: which fault it is, or which it only resembles.

"Is" takes an experiment that matched the trigger. "Resembles" is a hint, and silences nothing.
"""

from collections.abc import Iterable
from dataclasses import replace

from allocheck.checks.findings import Finding
from allocheck.triage.catalogue import KnownFault, faults_of, known_faults
from allocheck.triage.identity import Cause, cause_of, identified
from allocheck.triage.ingredients import BASICS, ingredients

_MOST_RESEMBLED = 3
_LEAST_LIKENESS = 0.5  # the share of two triggers' ingredients that both have


def fault_behind(finding: Finding) -> KnownFault | None:
    """The catalogued fault that has the finding's very trigger, if the release has that fault."""
    version, cause = finding.provenance.nomad_version, cause_of(finding)
    return next((it for it in faults_of(version) if cause in it.causes), None)


def with_trigger(finding: Finding, trigger: Iterable[str]) -> Finding:
    """The finding with this trigger and its ID. A catalogued fault has one for all its triggers."""
    finding = identified(finding, trigger)
    fault = fault_behind(finding)
    return replace(finding, id=fault.id_under(finding.violation.rule)) if fault else finding


def resembled(finding: Finding) -> list[KnownFault]:
    """Faults of any release that break the same rule with a like trigger, the likest first."""
    if not finding.on_nomad or fault_behind(finding):
        return []
    used = frozenset(finding.trigger or ingredients(finding.events))

    def likeness(cause: Cause) -> float:
        if cause.rule != finding.violation.rule:
            return 0
        shared = len((cause.trigger & used) - BASICS) / max(1, len((cause.trigger | used) - BASICS))
        return max(shared, _LEAST_LIKENESS + shared / 2) if cause.trigger <= used else shared

    scored = [
        (1 if finding.id in it.former_ids else max(map(likeness, it.causes)), it)
        for it in known_faults().values()
    ]
    scored.sort(key=lambda it: -it[0])
    return [fault for score, fault in scored[:_MOST_RESEMBLED] if score >= _LEAST_LIKENESS]


def leaving(rule: str, version: tuple[int, ...] | None) -> list[KnownFault]:
    """Faults that can leave a cluster in breach of this rule."""
    faults = faults_of(version) if version else known_faults().values()
    return [it for it in faults if rule in (*it.leaves, *(cause.rule for cause in it.causes))]
