"""A plan: what one evaluation of one job wants to change.

A plan is built up step by step, and each step sees the cluster as the plan so far would leave it.
What the plan itself stops or evicts is free to it at once. That is how an update fits on a full
node, where any other job would have to wait for the client to confirm the stop:

>>> from allocheck.spec.reference.examples import ev, job, listing, node, play
>>> cluster = play(node("n1"), job("web", memory_mb=1000))
>>> print(listing(play(ev.UpdateTask("web", "app", config="v2"), start=cluster)))
web.app[0]@n1 stop pending
web.app[0]@n1 run pending
"""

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
