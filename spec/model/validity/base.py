"""See ranges.py."""

from allocheck.spec.model.ranges import MAX_AMOUNT, MAX_COUNT, MAX_SECONDS, between, unique

__all__ = ["MAX_AMOUNT", "MAX_COUNT", "MAX_SECONDS", "between", "unique"]
