"""The old place of `Crowd`, until its importers have moved."""

from allocheck.fuzz.generator import Crowd

__all__ = ["Crowd"]
