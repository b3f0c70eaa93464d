"""A plan: what one evaluation of one job wants to change."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from allocheck.spec.model import Alloc, Cluster, Deployment, replace


@dataclass(frozen=True)
class Plan:
    job_id: str
    allocs: Mapping[str, Alloc] = field(default_factory=dict)  # new and changed ones, by ID
    # The groups that must wait for room, and what the nodes were short of.
    unplaced: Mapping[str, frozenset[str]] = field(default_factory=dict)
    deployment: Deployment | None = None  # new or changed

    def having(self, *allocs: Alloc) -> "Plan":
        return replace(self, allocs={**self.allocs, **{alloc.id: alloc for alloc in allocs}})

    def stopping(self, *allocs: Alloc) -> "Plan":
        return self.having(*(replace(alloc, desired="stop") for alloc in allocs))

    def lacking(self, group: str, short_of: frozenset[str]) -> "Plan":
        short_of |= self.unplaced.get(group, frozenset())
        return replace(self, unplaced={**self.unplaced, group: short_of})

    def allocs_of_job(self, snapshot: Cluster) -> list[Alloc]:
        """As they would be afterwards, oldest first."""
        merged = {**snapshot.allocs, **self.allocs}
        return [alloc for alloc in merged.values() if alloc.job.id == self.job_id]

    def holders(self, snapshot: Cluster) -> list[Alloc]:
        """What this plan stops is free to it at once. What an earlier plan stopped is not."""
        others = [a for a in snapshot.allocs.values() if a.holds and a.id not in self.allocs]
        return others + [alloc for alloc in self.allocs.values() if alloc.live]
