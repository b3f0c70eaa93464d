"""Planted faults: realistic mistakes, patched into the implementation to measure the engines.

A fault is a function that takes the place of one of the implementation's. Most call the real one,
with a wrong argument or with something done to its answer. Where two faults replace the same
function, both must call it, so that they can be planted together.
"""

import difflib
from collections.abc import Sequence

from allocheck.checks.planted import base, history, operations, placement
from allocheck.checks.planted.patches import AnyPatch
from allocheck.errors import InputError

FAULTS = {
    name: fault
    for module in (placement, operations, history)
    for name, fault in base.DECLARED[module.__name__].items()
}


def patches_of(names: Sequence[str]) -> list[AnyPatch]:
    for name in names:
        if name not in FAULTS:
            close = difflib.get_close_matches(name, FAULTS, n=1)
            hint = f"did you mean {close[0]}?" if close else "`allocheck faults --list` names them"
            raise InputError(f"--fault {name}: no such planted fault; {hint}")
    return [patch for name in names for patch in FAULTS[name].patches]
