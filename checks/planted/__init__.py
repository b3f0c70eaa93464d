"""Planted faults: realistic mistakes, patched into the implementation to measure the engines."""

import difflib
from collections.abc import Sequence

from allocheck.checks.planted import operations, placement
from allocheck.checks.planted.patches import Patch
from allocheck.errors import InputError

FAULTS = {fault.name: fault for fault in placement.FAULTS + operations.FAULTS}


def patches_of(names: Sequence[str]) -> list[Patch]:
    for name in names:
        if name not in FAULTS:
            close = difflib.get_close_matches(name, FAULTS, n=1)
            hint = f"did you mean {close[0]}?" if close else "`allocheck faults --list` names them"
            raise InputError(f"--fault {name}: no such planted fault; {hint}")
    return [patch for name in names for patch in FAULTS[name].patches]
