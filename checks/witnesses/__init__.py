"""Witnesses: situations that a run must reach for the rules' silence to mean anything.

A witness's ID is `family.detail`, with the family of the rules that it gives something to judge.
Each is declared on the function that recognises it. The decorator says what that function is
shown: the step's event, each placement, each changed allocation, and so on.
"""

from allocheck.checks.witnesses import events, history, lifecycle, placement, resources  # noqa: F401
from allocheck.checks.witnesses.base import DECLARED, TargetKind, Witness, witnessed

__all__ = ["WITNESSES", "TargetKind", "Witness", "witnessed"]
WITNESSES = tuple(sorted(DECLARED, key=lambda it: it.id.partition(".")[0]))
