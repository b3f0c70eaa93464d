"""The optimised implementation gives the same cluster as the reference."""

from collections.abc import Iterator
from dataclasses import fields

from allocheck.checks.rules.base import Verdict, state_rule, step_rule
from allocheck.checks.rules.differences import mismatches
from allocheck.checks.rules.evaluation import incidents
from allocheck.checks.rules.step import Step


@step_rule(
    "agreement.same-cluster",
    "After every event, the implementation's cluster equals the reference's: the same nodes, "
    "port numbers, cores and victims.",
    rank=9000,
    evidence="Under the canonical choices, the reference is a function.",
    harmless=True,
    severity="minor",
)
def same_cluster(step: Step) -> Iterator[Verdict]:
    if step.reference is not None and step.reference != step.after:
        for part in fields(step.after):
            if part.name == "incidents":  # each has a rule of its own
                continue
            ours, theirs = getattr(step.reference, part.name), getattr(step.after, part.name)
            yield from mismatches(part.name, ours, theirs)


@state_rule(
    "agreement.indexes",
    "The implementation's running accounts and indexes equal a rebuild from its cluster.",
    rank=9010,
    only_if="has_incidents",
    evidence="An index is only a faster way to the same answer.",
    harmless=True,
    severity="minor",
)
def indexes(step: Step) -> Iterator[Verdict]:
    return incidents(step, "stale-index", "the index {where} is as a rebuild has it")
