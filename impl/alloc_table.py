"""A job's allocations, as a table with a bitmap index on each field that a scheduler asks about.

Rows are numbered from the oldest allocation, and a set of rows is an integer with one bit a row.
So "the failed allocations of group `app` that are meant to run" is

    table.group["app"] & table.client["failed"] & table.desired["run"]

and `bit_count` says how many there are. An evaluation reads the records only of the rows that it
has to act on.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import compress
from operator import attrgetter

from allocheck.impl.bitsets import mask_of
from allocheck.impl.journal import Journal
from allocheck.spec.model import Alloc, ClientStatus, DesiredStatus

Rows = int


class AllocTable:
    def __init__(self) -> None:
        self._records: dict[int, Alloc] = {}
        self._row_of: dict[str, int] = {}
        # The indexes: for each value of a field, the rows that have it.
        self.group: dict[str, Rows] = defaultdict(int)
        self.version: dict[int, Rows] = defaultdict(int)
        self.desired: dict[DesiredStatus, Rows] = defaultdict(int)
        self.client: dict[ClientStatus, Rows] = defaultdict(int)
        self.migration: dict[str, Rows] = defaultdict(int)
        self.superseded: dict[bool, Rows] = defaultdict(int)
        self.canary: dict[bool, Rows] = defaultdict(int)
        self.deployment: dict[str | None, Rows] = defaultdict(int)
        self.healthy: dict[bool | None, Rows] = defaultdict(int)
        self.collected: dict[bool, Rows] = defaultdict(int)

    def store(self, journal: Journal, alloc: Alloc) -> None:
        row = self._row_of.get(alloc.id)
        if row is None:
            row = len(self._records)
            journal.put(self._row_of, alloc.id, row)
        else:
            journal.toggle(self._flip, 1 << row, self._records[row])
        journal.put(self._records, row, alloc)
        journal.toggle(self._flip, 1 << row, alloc)

    def store_batch(self, journal: Journal, batch: Sequence[Alloc]) -> None:
        """New records, which are alike in every field that has an index."""
        first = len(self._records)
        records = dict(enumerate(batch, first))
        journal.put_all(self._row_of, {it.id: row for row, it in records.items()})
        journal.put_all(self._records, records)
        journal.toggle(self._flip, ((1 << len(batch)) - 1) << first, batch[0])

    def _flip(self, rows: Rows, alloc: Alloc) -> None:
        """Enter rows in every index as this record, or take them out again."""
        self.group[alloc.group] ^= rows
        self.version[alloc.job.version] ^= rows
        self.desired[alloc.desired] ^= rows
        self.client[alloc.client] ^= rows
        self.migration[alloc.migration] ^= rows
        self.superseded[alloc.superseded] ^= rows
        self.canary[alloc.canary] ^= rows
        self.deployment[alloc.deployment] ^= rows
        self.healthy[alloc.healthy] ^= rows
        self.collected[alloc.collected] ^= rows

    def values(self) -> Iterable[Alloc]:
        """Oldest first."""
        return self._records.values()

    def select(self, rows: Rows) -> list[Alloc]:
        """Oldest first."""
        if not rows:
            return []
        # Reading the digits is linear, where taking bits off a long integer one by one is not.
        return list(compress(self._records.values(), map("1".__eq__, reversed(f"{rows:b}"))))

    def by_name(self, rows: Rows) -> list[Alloc]:
        """By the index in their names, and namesakes oldest first."""
        return sorted(self.select(rows), key=attrgetter("index")) if rows else []

    def rows_of(self, allocs: Iterable[Alloc]) -> Rows:
        return mask_of([self._row_of[alloc.id] for alloc in allocs])

    def in_groups(self, names: Iterable[str]) -> Rows:
        return sum(map(self.group.__getitem__, names))  # no row is in two groups

    @property
    def holding(self) -> Rows:
        """Those whose tasks may still run, so that they hold their resources."""
        return self.client["pending"] | self.client["running"] | self.client["unknown"]

    @property
    def live(self) -> Rows:
        return self.holding & self.desired["run"]
