"""The values that a field may take. Each problem starts with the field that has it.

A field's range is part of its type, so a new field brings its own check:

>>> from allocheck.spec.model import Task
>>> list(out_of_range(Task(memory_mb=5)))
['memory_mb: 5 is not between 10 and 1000000000']

What a server takes is valid here too. Where it is not, the problem says "not modelled".
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Annotated, Any, NamedTuple, get_type_hints

NOT_MODELLED = "not modelled"
MAX_COUNT = 50_000  # Nomad's default job_max_count
MAX_AMOUNT = 10**9
MAX_SECONDS = 10**9  # in nanoseconds, twice this still fits Go's durations


class Between(NamedTuple):
    """The range of a number, or of each number of a tuple. Both ends are included."""

    low: int
    high: int = MAX_AMOUNT


Count = Annotated[int, Between(0, MAX_COUNT)]
Amount = Annotated[int, Between(0)]
Positive = Annotated[int, Between(1)]
Seconds = Annotated[int, Between(0, MAX_SECONDS)]


def out_of_range(record: Any) -> Iterator[str]:
    for field, (low, high) in _ranges(record.__class__).items():
        if (value := getattr(record, field)) is not None:
            yield from between(field, value if isinstance(value, tuple) else [value], low, high)


@cache
def _ranges(kind: type) -> dict[str, Between]:
    hints = get_type_hints(kind, include_extras=True)
    return {name: it.__metadata__[0] for name, it in hints.items() if hasattr(it, "__metadata__")}


def between(field: str, values: Iterable[int], low: int, high: int) -> Iterator[str]:
    for value in values:
        if not low <= value <= high:
            yield f"{field}: {value} is not between {low} and {high}"


def unique(field: str, names: Sequence[object], *, required: bool = True) -> Iterator[str]:
    if required and not names:
        yield f"{field}: at least one is needed"
    seen = set()
    for name in names:
        if name == "" or name in seen:
            yield f"{field}: {name!r} is given twice" if name != "" else f"{field}: a name is empty"
        seen.add(name)


def unmodelled(problems: Iterable[str]) -> Iterator[str]:
    """For problems that a server would let pass."""
    return (f"{problem} ({NOT_MODELLED})" for problem in problems)


def within(field: str, problems: Iterable[str]) -> Iterator[str]:
    return (f"{field}.{problem}" for problem in problems)
