"""Nodes that take work, sorted into cohorts whose members score alike for a newcomer.

A placement then looks at one member of each cohort, so it costs what the cluster has kinds of
nodes and levels of use, not what it has nodes.
"""

from bisect import bisect_left, insort
from collections.abc import Hashable, Mapping

from allocheck.impl.books import Book
from allocheck.impl.journal import Journal
from allocheck.spec.model import Node

UNIQUE = "unique."  # as in Nomad, it marks the properties that tell one node from its kind


class Cohorts:
    __slots__ = ("_books", "_journal", "_kind_of", "_kinds", "_members", "key_of", "stale")

    def __init__(self, journal: Journal, books: Mapping[str, Book]) -> None:
        self._journal, self._books = journal, books
        self._kinds: dict[Hashable, int] = {}
        self._kind_of: dict[str, tuple[Node, int]] = {}
        self._members: dict[Hashable, list[str]] = {}
        self.key_of: dict[str, Hashable] = {}
        self.stale: set[str] = set()  # the nodes whose books may have changed

    def members(self) -> list[list[str]]:
        """Of each cohort, in order of name, as of the last refresh."""
        return list(self._members.values())

    def refresh(self) -> None:
        for name in self.stale:
            book = self._books.get(name)
            key = self._key(book) if book and book.node.takes_work else None
            if key == self.key_of.get(name):
                continue
            if (old := self.key_of.pop(name, None)) is not None:
                members = self._members[old]
                del members[bisect_left(members, name)]
                if not members:
                    del self._members[old]
            if key is not None:
                self.key_of[name] = key
                insort(self._members.setdefault(key, []), name)
        if not self._journal.depth:  # else a rollback may change them back
            self.stale.clear()

    def _key(self, book: Book) -> Hashable:
        node, known = book.node, self._kind_of.get(book.node.name)
        if known is None or known[0] is not node:
            kind = self._kinds.setdefault(_kind(book), len(self._kinds))
            known = self._kind_of[node.name] = node, kind
        used = book.cpu.reserved, book.memory.reserved, book.disk.reserved
        return known[1], used, book.cores.free


def _kind(book: Book) -> Hashable:
    node = book.node
    return (
        (node.datacenter, node.node_class, node.pool, node.drivers),
        (book.cpu.budget, book.memory.budget, book.disk.budget, tuple(book.speeds.items())),
        frozenset(network.name for network in node.networks),
        frozenset(it for it in node.meta.items() if not it[0].startswith(UNIQUE)),
        frozenset(it for it in node.attributes.items() if not it[0].startswith(UNIQUE)),
    )
