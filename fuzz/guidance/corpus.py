"""The corpus of a guided search: scenario files in a folder, which later runs start from.

Marks are not stored, since a block's number changes with every build. A run learns them by playing
the stored scenarios again.
"""

import hashlib
import heapq
import random
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from allocheck.files import read_text, write_atomically
from allocheck.fuzz.guidance.marks import Entry
from allocheck.triage.scenario_file import MAX_BYTES, format_scenario
from allocheck.triage.walk import Scenario

_COST_OF_STARTING = 5  # in steps
_AIMED_SHARE = 0.75  # of the picks, for scenarios that reach a changed line


class Text(NamedTuple):
    """A scenario as it is stored. Workers parse it, so that a campaign starts at once."""

    source: str
    text: str
    breaks: frozenset[str] = frozenset()  # harmless rules that an unchanged build breaks on it


class Corpus:
    def __init__(self, folder: Path, changed: frozenset[int] = frozenset()) -> None:
        self._folder, self._changed = folder, changed
        self.entries: list[Entry] = []
        self.frequency: Counter[int] = Counter()  # by mark, the entries that have it
        self._weighed: set[Path] = set()  # the files whose marks this run has learnt

    def stored(self) -> list[Text]:
        paths = sorted(self._folder.glob("*.json"))
        return [Text(str(it), read_text(it, MAX_BYTES)) for it in paths]

    def add(self, entry: Entry, *, keep_on_disk: bool) -> None:
        """Unless it has nothing new by now."""
        if entry.events and not entry.marks <= self.frequency.keys():
            self.entries.append(entry)
            self.frequency.update(entry.marks)
            if keep_on_disk:
                self._weighed.add(path := self._path_of(entry))
                if not path.exists():
                    write_atomically(path, format_scenario(entry.events))

    def note_played(self, sources: Iterable[str]) -> None:
        self._weighed.update(it for it in map(Path, sources) if it.parent == self._folder)

    @property
    def reaches_the_change(self) -> bool:
        return not self._changed.isdisjoint(self.frequency)

    def pick(self, draw: random.Random, count: int) -> list[Scenario]:
        """Scenarios to vary. The rarer one's marks and the shorter it is, the likelier."""
        is_aimed = self.reaches_the_change and draw.random() < _AIMED_SHARE
        weights = [
            sum(1 / self.frequency[it] for it in (e.marks & self._changed if is_aimed else e.marks))
            / _cost(e)
            for e in self.entries
        ]
        return [it.events for it in draw.choices(self.entries, weights, k=count)]

    def minimise(self) -> None:
        """Delete the files that add no mark. One that this run did not get to play stays."""
        for path in self._weighed.difference(map(self._path_of, covering(self.entries))):
            path.unlink(missing_ok=True)

    def _path_of(self, entry: Entry) -> Path:
        digest = hashlib.sha256(format_scenario(entry.events).encode()).hexdigest()
        return self._folder / f"{digest[:16]}.json"


def covering(entries: Sequence[Entry]) -> Iterator[Entry]:
    """Few entries that have all the marks between them, the most for its cost first."""
    # An entry's worth only falls, so it is counted again only when it comes to the top.
    heap, covered = (
        sorted((-len(it.marks) / _cost(it), n) for n, it in enumerate(entries)),
        set[int](),
    )
    while heap:
        was, number = heapq.heappop(heap)
        entry = entries[number]
        if (worth := -len(entry.marks - covered) / _cost(entry)) == was != 0:
            covered |= entry.marks
            yield entry
        elif worth:
            heapq.heappush(heap, (worth, number))


def _cost(entry: Entry) -> int:
    return _COST_OF_STARTING + len(entry.events)
