"""A priority queue of nodes, by score.

Part of a score is the node's own, and part depends on its value of each spread. A placement changes
that part for every node with the same value. So nodes are kept in buckets that share it, in order
of their own part, and after a placement only the heads of the affected buckets are scored again.
"""

from bisect import bisect_left, insort
from collections.abc import Callable, Iterable
from typing import NamedTuple

from allocheck.impl.property_counts import Values

_Entry = tuple[int, str]  # a total or a score, negated so that the best comes first, and a node


class Bucket(NamedTuple):
    terms: int  # how many a node's own total is the sum of
    spreads: Values
    properties: Values  # those of `distinct_property`


class NodeQueue:
    """`boost_of` gives a bucket's spread term, or None while it may take no more. Whoever changes
    its answers says so with `invalidate`."""

    def __init__(self, boost_of: Callable[[Bucket], int | None]) -> None:
        self._boost_of = boost_of
        self._buckets: dict[Bucket, list[_Entry]] = {}
        self._by_value: dict[str | None, list[Bucket]] = {}
        self._heads: dict[Bucket, _Entry] = {}
        self._stale: set[Bucket] = set()
        self.positions: dict[str, tuple[Bucket, int]] = {}  # by node: its bucket and its own total

    def add(self, name: str, bucket: Bucket, total: int) -> None:
        if (entries := self._buckets.get(bucket)) is None:
            entries = self._buckets[bucket] = []
            for value in bucket.spreads + bucket.properties:
                self._by_value.setdefault(value, []).append(bucket)
        insort(entries, (-total, name))
        self.positions[name] = bucket, total
        self._stale.add(bucket)

    def discard(self, name: str) -> None:
        if name in self.positions:
            bucket, total = self.positions.pop(name)
            entries = self._buckets[bucket]
            del entries[bisect_left(entries, (-total, name))]
            self._stale.add(bucket)

    def invalidate(self, values: Iterable[str | None] | None = None) -> None:
        """The buckets with one of these values, or all."""
        if values is None:
            self._stale.update(self._buckets)
        for value in values or ():
            self._stale.update(self._by_value.get(value, ()))

    def best(self) -> _Entry | None:
        """The highest score, negated, and the lowest name that has it."""
        for bucket in self._stale:
            entries = self._buckets[bucket]
            if entries and (boost := self._boost_of(bucket)) is not None:
                self._heads[bucket] = _head(entries, boost, bucket.terms + bool(boost))
            else:
                self._heads.pop(bucket, None)
        self._stale.clear()
        return min(self._heads.values()) if self._heads else None

    def score(self, name: str) -> int | None:
        """None for a node that cannot take the allocation."""
        if name in self.positions:
            bucket, total = self.positions[name]
            if (boost := self._boost_of(bucket)) is not None:
                return (total + boost) // (bucket.terms + bool(boost))
        return None

    def in_order(self) -> list[str]:
        """The best first, and among equals the lowest name."""
        scores = {it: score for it in self.positions if (score := self.score(it)) is not None}
        return sorted(scores, key=lambda name: (-scores[name], name))


def _head(entries: list[_Entry], boost: int, terms: int) -> _Entry:
    """Totals that differ can round to one score, and then the lowest name wins."""
    negated, name = entries[0]
    score = (boost - negated) // terms
    while (at := bisect_left(entries, (negated + 1,))) < len(entries):
        negated, rival = entries[at]
        if (boost - negated) // terms < score:
            break
        name = min(name, rival)
    return -score, name
