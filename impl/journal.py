"""Transactions, by an undo log.

Every write to the scheduler's state goes through the journal, however deeply the state is
nested. Nothing is ever copied for a trial, so nothing can escape a copy that was too shallow.
"""

from collections.abc import Callable
from types import TracebackType
from typing import Any, TypeVar

_Key = TypeVar("_Key")
_Value = TypeVar("_Value")


class Journal:
    __slots__ = ("depth", "undo")

    def __init__(self) -> None:
        self.undo: list[tuple[Callable[..., object], tuple[Any, ...]]] = []
        self.depth = 0

    def assign(self, owner: object, name: str, value: object) -> None:
        if self.depth:
            self.undo.append((setattr, (owner, name, getattr(owner, name))))
        setattr(owner, name, value)

    def put(self, table: dict[_Key, _Value], key: _Key, value: _Value) -> None:
        if self.depth:
            if key in table:
                self.undo.append((table.__setitem__, (key, table[key])))
            else:
                self.undo.append((table.__delitem__, (key,)))
        table[key] = value

    def put_all(self, table: dict[_Key, _Value], entries: dict[_Key, _Value]) -> None:
        if self.depth:
            for key, value in entries.items():
                self.put(table, key, value)
        else:
            table.update(entries)

    def drop(self, table: dict[_Key, _Value], key: _Key) -> None:
        """A rollback restores the entry but not its position: rely on no order after a drop."""
        value = table.pop(key)
        if self.depth:
            self.undo.append((table.__setitem__, (key, value)))

    def count(self, table: dict[_Key, int], key: _Key, change: int) -> int:
        """Adjust a counter, which is kept only while it is not zero."""
        total = table.get(key, 0) + change
        if total and not self.depth:
            table[key] = total
        elif total:
            self.put(table, key, total)
        else:
            self.drop(table, key)
        return total

    def toggle(self, action: Callable[[_Key, _Value], None], key: _Key, value: _Value) -> None:
        """Make a change that is undone by making it again."""
        if self.depth:
            self.undo.append((action, (key, value)))
        action(key, value)

    def transaction(self) -> "Transaction":
        return Transaction(self)


class Transaction:
    """Rolls back on leaving, unless it was committed and no exception is passing. Committing an
    inner one hands its writes to the outer, which may still roll them back."""

    __slots__ = ("_committed", "_journal", "_mark")

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._mark = len(journal.undo)
        self._committed = False

    def commit(self) -> None:
        self._committed = True

    def __enter__(self) -> "Transaction":
        self._journal.depth += 1
        return self

    def __exit__(
        self, kind: type[BaseException] | None, _: BaseException | None, __: TracebackType | None
    ) -> None:
        journal = self._journal
        journal.depth -= 1
        if kind is not None or not self._committed:
            while len(journal.undo) > self._mark:
                action, arguments = journal.undo.pop()
                action(*arguments)
        elif not journal.depth:
            journal.undo.clear()
