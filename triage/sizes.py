"""The resources whose size a scenario changes.

Sizes are too incidental to be ingredients, since any shortage serves most faults. But where a
breach needs only a node and a job, they are all that tells one fault from another.
"""

from typing import Any

from allocheck.spec.model import replace
from allocheck.triage.ingredients import Scenario, fields_of
from allocheck.triage.renaming import rewritten

SIZES = frozenset({"size.cpu", "size.memory", "size.disk"})


def sizes(events: Scenario) -> frozenset[str]:
    found: set[str] = set()

    def note(record: Any) -> Any:
        found.update(size for size, _, _ in _resized(record))
        return record

    rewritten(events, note)
    return frozenset(found)


def at_usual_size(events: Scenario, size: str) -> Scenario:
    def reset(record: Any) -> Any:
        return replace(record, **{k: usual for it, k, usual in _resized(record) if it == size})

    return tuple(rewritten(events, reset))


def _resized(record: Any) -> list[tuple[str, str, int]]:
    """Each field's size, name and default. A field's unit says which resource it measures."""
    return [
        ("size.cpu" if name.endswith("_mhz") else f"size.{name.removesuffix('_mb')}", name, default)
        for name, default, _ in fields_of(record)
        if name.endswith(("_mhz", "_mb"))
        and isinstance(default, int)
        and default not in (0, getattr(record, name))
    ]
