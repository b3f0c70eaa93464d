"""The old place of `first_finding`, until its importers have moved."""

from allocheck.fuzz.work import first_finding

__all__ = ["first_finding"]
