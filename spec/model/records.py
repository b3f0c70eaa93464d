"""Changing frozen records, and finding which have changed."""

from collections.abc import Mapping
from itertools import compress, filterfalse
from operator import is_not
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from dataclasses import replace
else:

    def replace(record, /, **changes):
        """A quicker `dataclasses.replace`. It does not check the field names: mypy does, since it
        takes this for the original."""
        changed = object.__new__(type(record))
        object.__setattr__(changed, "__dict__", record.__dict__ | changes)
        return changed


def changed_keys(old: Mapping[str, object], new: Mapping[str, object]) -> list[str]:
    """Those that were added or changed, in their order, and then those that were removed."""
    if old is new:
        return []
    # Most records are shared by the two, and this passes over those without running any Python.
    unshared = compress(new, map(is_not, new.values(), map(old.get, new)))
    keys = [key for key in unshared if old.get(key) != new[key]]
    if len(old) + sum(key not in old for key in keys) > len(new):
        keys += filterfalse(new.__contains__, old)
    return keys


__all__ = ["changed_keys", "replace"]
