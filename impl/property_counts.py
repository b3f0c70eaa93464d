"""How many of a job's live allocations each value of a node property has, such as each rack.

Spreads score by these counts, and `distinct_property` limits them.
"""

from collections.abc import Sequence

from allocheck.impl.predicates import Getter
from allocheck.impl.state import JobState, State
from allocheck.spec.model import Node

Values = tuple[str | None, ...]  # a node's value of each property


class PropertyCounts:
    """Each property comes with a scope: the group that is counted, or None for the whole job."""

    def __init__(
        self, state: State, job_state: JobState, properties: Sequence[tuple[str | None, Getter]]
    ) -> None:
        self.state, self.job_state, self._properties = state, job_state, properties
        self.used: list[dict[str, int]] = [{} for _ in properties]  # for each, by value
        self._counted: dict[tuple[int, str], int] = {}  # by property and node
        for name in {name for _, name in job_state.live} if properties else ():
            self.recount(state.nodes[name].node)

    def values(self, node: Node) -> Values:
        return tuple([value_of(node) for _, value_of in self._properties]) if self.used else ()

    def recount(self, node: Node) -> None:
        """Catch up with the job's allocations on one node."""
        for number, (scope, value_of) in enumerate(self._properties):
            live = self.job_state.live.get((scope, node.name), 0)
            change = live - self._counted.get((number, node.name), 0)
            if change and (value := value_of(node)) is not None:
                self._counted[number, node.name] = live
                table = self.used[number]
                table[value] = table.get(value, 0) + change
                if not table[value]:
                    del table[value]

    def admits(self, values: Values, limits: Sequence[int]) -> bool:
        """Whether each value is below its limit. A node without the property takes none."""
        for used, value, limit in zip(self.used, values, limits, strict=True):
            if value is None or used.get(value, 0) >= limit:
                return False
        return True
