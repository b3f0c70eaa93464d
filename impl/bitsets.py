"""Sets of small numbers as the bits of an integer: ports, cores, and the rows of a table."""

from collections.abc import Iterable, Iterator

from allocheck.impl.journal import Journal

_FIRST_WORD = (1 << 60) - 1


def mask_of(positions: Iterable[int]) -> int:
    mask = 0
    for position in positions:
        mask |= 1 << position
    return mask


def positions_in(mask: int) -> Iterator[int]:
    """Lowest first."""
    while mask:
        lowest = mask & -mask
        yield lowest.bit_length() - 1
        mask ^= lowest


class Pool:
    """The numbers from `low` to `high` as bits, offset so that a port range costs only its own
    width. Stopping allocations and `ignore_collision` can share a number, so holders are counted
    too, and those counts also cover numbers outside the range."""

    __slots__ = ("barred", "free", "holders", "low", "size", "usable")

    def __init__(self, low: int, high: int, barred: Iterable[int]) -> None:
        self.low = low
        self.barred = frozenset(barred)
        in_range = (number - low for number in self.barred if low <= number <= high)
        self.usable = ((1 << (high - low + 1)) - 1) & ~mask_of(in_range)
        self.free, self.size = self.usable, self.usable.bit_count()
        self.holders: dict[int, int] = {}

    def is_free(self, number: int) -> bool:
        return number not in self.holders and number not in self.barred

    def free_numbers(self) -> Iterator[int]:
        return (self.low + position for position in positions_in(self.free))

    def lowest_free(self) -> int:
        free = self.free & _FIRST_WORD or self.free  # negating all of a port range would be slow
        return self.low + (free & -free).bit_length() - 1

    def hold(self, journal: Journal, number: int) -> None:
        if journal.count(self.holders, number, 1) == 1 and number >= self.low:
            journal.assign(self, "free", self.free ^ (self.free & 1 << (number - self.low)))

    def release(self, journal: Journal, number: int) -> None:
        if journal.count(self.holders, number, -1) == 0 and number >= self.low:
            journal.assign(self, "free", self.free | (self.usable & (1 << (number - self.low))))
