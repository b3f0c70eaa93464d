"""Contracts on the real functions of the spec and the implementation."""

import importlib
import pkgutil

from allocheck.checks.contracts.base import CONTRACTS

for _module in pkgutil.iter_modules(__path__, f"{__name__}."):
    if not _module.name.endswith(".prover"):
        importlib.import_module(_module.name)

__all__ = ["CONTRACTS"]
