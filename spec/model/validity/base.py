"""Each problem starts with the field that has it."""

from collections.abc import Iterable, Iterator, Sequence

MAX_COUNT = 50_000  # Nomad's default job_max_count
MAX_AMOUNT = 10**9
MAX_SECONDS = 10**9  # in nanoseconds, twice this still fits Go's durations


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


def within(field: str, problems: Iterable[str]) -> Iterator[str]:
    return (f"{field}.{problem}" for problem in problems)
