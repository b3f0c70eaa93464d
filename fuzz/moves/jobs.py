"""The old place of `placeable`, until its importers have moved."""

from allocheck.fuzz.moves import placeable

__all__ = ["placeable"]
