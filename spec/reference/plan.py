"""A plan: what one evaluation of one job wants to change."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from allocheck.spec.cluster import Alloc, Cluster


@dataclass(frozen=True)
class Plan:
    job_id: str
    allocs: Mapping[str, Alloc] = field(default_factory=dict)  # new and changed ones, by ID
    unplaced: frozenset[str] = frozenset()  # groups that must wait for room

    def having(self, *allocs: Alloc) -> "Plan":
        return replace(self, allocs={**self.allocs, **{alloc.id: alloc for alloc in allocs}})

    def stopping(self, *allocs: Alloc) -> "Plan":
        return self.having(*(replace(alloc, desired="stop") for alloc in allocs))

    def lacking(self, group: str) -> "Plan":
        return replace(self, unplaced=self.unplaced | {group})

    def holders(self, snapshot: Cluster) -> list[Alloc]:
        """What this plan stops is free to it at once. What an earlier plan stopped is not."""
        others = [a for a in snapshot.allocs.values() if a.holds and a.id not in self.allocs]
        return others + [alloc for alloc in self.allocs.values() if alloc.live]
