"""How many of a job's live allocations each value of a node property has."""

from collections.abc import Sequence

from allocheck.impl.predicates import Getter
from allocheck.impl.state import Family, State
from allocheck.spec.model import Node

Values = tuple[str | None, ...]


class Census:
    """A question is a scope (a group's name, or None for the whole job) and a property."""

    __slots__ = ("_counted", "_family", "_questions", "_state", "used")

    def __init__(
        self, state: State, family: Family, questions: Sequence[tuple[str | None, Getter]]
    ) -> None:
        self._state, self._family, self._questions = state, family, questions
        self.used: list[dict[str, int]] = [{} for _ in questions]
        self._counted: dict[tuple[int, str], int] = {}  # by question and node
        for name in {name for _, name in family.live} if questions else ():
            self.recount(state.books[name].node)

    def values(self, node: Node) -> Values:
        return tuple([value_of(node) for _, value_of in self._questions]) if self.used else ()

    def recount(self, node: Node) -> None:
        for number, (scope, value_of) in enumerate(self._questions):
            live = self._family.live.get((scope, node.name), 0)
            change = live - self._counted.get((number, node.name), 0)
            if change and (value := value_of(node)) is not None:
                self._counted[number, node.name] = live
                table = self.used[number]
                table[value] = table.get(value, 0) + change
                if not table[value]:
                    del table[value]

    def admits(self, values: Values, limits: Sequence[int]) -> bool:
        """A node without the property takes none."""
        for used, value, limit in zip(self.used, values, limits, strict=True):
            if value is None or used.get(value, 0) >= limit:
                return False
        return True
