"""Changing frozen records: `replace` gives a copy with some fields changed."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from dataclasses import replace
else:

    def replace(record, /, **changes):
        """A quicker `dataclasses.replace`. It does not check the field names: mypy does, since it
        takes this for the original."""
        changed = object.__new__(type(record))
        vars(changed).update(vars(record), **changes)
        return changed


__all__ = ["replace"]
