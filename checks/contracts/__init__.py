"""Contracts on the real functions of the spec and the implementation."""

from allocheck.checks.contracts import elastic, placement, rescheduling, resources, sets
from allocheck.checks.contracts.base import CONTRACTS

__all__ = ["CONTRACTS", "elastic", "placement", "rescheduling", "resources", "sets"]
