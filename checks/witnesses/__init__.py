"""Witnesses: situations that a run must reach for the rules' silence to mean anything."""

from allocheck.checks.rules.step import Step
from allocheck.checks.witnesses import operations, placement
from allocheck.checks.witnesses.base import TargetKind, Witness

__all__ = ["WITNESSES", "TargetKind", "Witness", "witnessed"]
WITNESSES = tuple(
    sorted(placement.WITNESSES + operations.WITNESSES, key=lambda it: it.id.partition(".")[0])
)


def witnessed(step: Step) -> set[str]:
    return placement.witnessed(step) | operations.witnessed(step)
