"""Nodes in order of score, where part of the score is shared by all the nodes of a division."""

from bisect import bisect_left, insort
from collections.abc import Callable, Iterable

from allocheck.impl.census import Values

# How many terms a node's own total has; its values for each spread, and each distinct property.
Division = tuple[int, Values, Values]
_Entry = tuple[int, str]  # a total or a score, negated so that the best comes first, and a node


class League:
    """`boost_of` gives a division's spread term, or None while it may take no more. Whoever
    changes its answers says so with `unsettle`."""

    __slots__ = ("_boost_of", "_by_value", "_divisions", "_leaders", "_unsettled", "places")

    def __init__(self, boost_of: Callable[[Division], int | None]) -> None:
        self._boost_of = boost_of
        self._divisions: dict[Division, list[_Entry]] = {}
        self._by_value: dict[str | None, list[Division]] = {}
        self._leaders: dict[Division, _Entry] = {}
        self._unsettled: set[Division] = set()
        self.places: dict[str, tuple[Division, int]] = {}  # by node, with its total

    def enter(self, name: str, division: Division, total: int) -> None:
        if division not in self._divisions:
            self._divisions[division] = []
            for value in division[1] + division[2]:
                self._by_value.setdefault(value, []).append(division)
        insort(self._divisions[division], (-total, name))
        self.places[name] = division, total
        self._unsettled.add(division)

    def withdraw(self, name: str) -> None:
        if name in self.places:
            division, total = self.places.pop(name)
            entries = self._divisions[division]
            del entries[bisect_left(entries, (-total, name))]
            self._unsettled.add(division)

    def unsettle(self, values: Iterable[str | None] | None = None) -> None:
        """The divisions with one of these values, or all."""
        if values is None:
            self._unsettled.update(self._divisions)
        for value in values or ():
            self._unsettled.update(self._by_value.get(value, ()))

    def leader(self) -> str | None:
        for division in self._unsettled:
            entries = self._divisions[division]
            if entries and (boost := self._boost_of(division)) is not None:
                self._leaders[division] = _first(entries, boost, division[0] + bool(boost))
            else:
                self._leaders.pop(division, None)
        self._unsettled.clear()
        return min(self._leaders.values())[1] if self._leaders else None

    def score(self, name: str) -> int | None:
        """None for a node that cannot take the allocation."""
        if name in self.places:
            division, total = self.places[name]
            if (boost := self._boost_of(division)) is not None:
                return (total + boost) // (division[0] + bool(boost))
        return None

    def in_order(self) -> list[str]:
        scores = {name: score for name in self.places if (score := self.score(name)) is not None}
        return sorted(scores, key=lambda name: (-scores[name], name))


def _first(entries: list[_Entry], boost: int, terms: int) -> _Entry:
    """Totals that differ can round to one score, and then the lowest name wins."""
    debt, name = entries[0]
    score = (boost - debt) // terms
    while (at := bisect_left(entries, (debt + 1,))) < len(entries):
        debt, rival = entries[at]
        if (boost - debt) // terms < score:
            break
        name = min(name, rival)
    return -score, name
