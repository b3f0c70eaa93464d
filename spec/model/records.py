"""Changing frozen records: `replace` gives a copy with some fields changed."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from dataclasses import replace
else:

    def replace(record, /, **changes):
        """As `dataclasses.replace`, which took a tenth of all fuzzing time, and by whose signature
        the field names are checked."""
        changed = object.__new__(type(record))
        vars(changed).update(vars(record), **changes)
        return changed


__all__ = ["replace"]
