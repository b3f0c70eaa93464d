"""What a rule is: a promise in one sentence, and a pure function that finds its breaches."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from allocheck.spec.cluster import Alloc, Cluster
from allocheck.spec.constants import TIMER_SLACK_S
from allocheck.spec.events import Event
from allocheck.spec.triggers import evaluated_jobs, freed_nodes, timers_by

Scope = Literal["state", "rest", "step"]


@dataclass(frozen=True)
class Step:
    """An event, with the cluster at rest before and after it."""

    before: Cluster
    event: Event
    after: Cluster
    reference: Cluster | None = None  # what the reference made of it, where the two must agree

    @cached_property
    def placed(self) -> list[Alloc]:
        return [it for it in self.after.allocs.values() if not _is_among(it, self.before)]

    @cached_property
    def changed(self) -> list[tuple[Alloc, Alloc]]:
        """Each older allocation that differs, as it was and as it is."""
        pairs = ((old, self.after.allocs.get(old.id, old)) for old in self.before.allocs.values())
        return [
            (old, new)
            for old, new in pairs
            if old is not new and old != new and _is_among(new, self.before)
        ]

    @cached_property
    def updated(self) -> list[tuple[Alloc, Alloc]]:
        """Live allocations that took a new version in place."""
        return [(a, b) for a, b in self.changed if b.live and a.job.version != b.job.version]

    @cached_property
    def stopped(self) -> list[Alloc]:
        """Allocations that were told to stop, or evicted."""
        older = [new for old, new in self.changed if old.desired == "run"]
        return [alloc for alloc in older + self.placed if alloc.desired != "run"]

    @cached_property
    def evaluated(self) -> set[str]:
        """The jobs that the scheduler was obliged to look at."""
        evicted = {alloc.job.id for alloc in self.stopped if alloc.desired == "evict"}
        marked = {
            new.job.id for old, new in self.changed if old.migration == "none" != new.migration
        }
        return evaluated_jobs(self.before, self.event) | evicted | marked

    @cached_property
    def freed(self) -> set[str]:
        return freed_nodes(self.before, self.event)

    @cached_property
    def unhurried(self) -> bool:
        """Whether nothing but the event can have acted: no watcher, drainer or timer."""
        soon_s = self.after.now_s + TIMER_SLACK_S
        return not (
            any(each.active for each in self.before.deployments.values())
            or any(node.drain for node in self.before.nodes.values())
            or timers_by(self.before, soon_s)
        )

    @cached_property
    def notes(self) -> dict[str, Any]:
        """By job: what one rule has worked out, kept for the next."""
        return {}

    def live_in(self, commit: int) -> list[Alloc]:
        """The allocations that were live just after one of this step's commits."""
        return [
            alloc
            for alloc in self.after.allocs.values()
            if alloc.holds
            and alloc.placed_in <= commit
            and (alloc.stopped_in is None or alloc.stopped_in > commit)
        ]


def _is_among(alloc: Alloc, cluster: Cluster) -> bool:
    """Within a burst, a purge can free an ID for a new allocation."""
    return alloc.id in cluster.allocs and cluster.allocs[alloc.id].placed_in == alloc.placed_in


@dataclass(frozen=True)
class Breach:
    expected: str
    observed: str
    # A few words that tell this cause from others under the same rule. Never names or numbers.
    tags: tuple[str, ...] = ()
    # A wider rule that it breaks too. A cause that is not particular to this rule is filed there,
    # so that it makes one finding.
    under: str | None = None


@dataclass(frozen=True)
class Rule:
    id: str
    statement: str
    scope: Scope
    check: Callable[[Step], Iterable[Breach]]
    # Whether a run can go on after a breach without later ones being mere consequences.
    harmless: bool = False

    @property
    def family(self) -> str:
        return self.id.partition(".")[0]


def state_rule(
    rule_id: str, statement: str, *, at_rest: bool = False, harmless: bool = False
) -> Callable[[Callable[[Cluster], Iterable[Breach]]], Rule]:
    """A rule that needs no history."""
    return lambda check: Rule(
        rule_id, statement, "rest" if at_rest else "state", lambda step: check(step.after), harmless
    )


def step_rule(
    rule_id: str, statement: str, *, harmless: bool = False, scope: Scope = "step"
) -> Callable[[Callable[[Step], Iterable[Breach]]], Rule]:
    """With another `scope`, the rule may use the step's history for its cause tags alone."""
    return lambda check: Rule(rule_id, statement, scope, check, harmless)


def names(allocs: Iterable[Alloc]) -> str:
    return ", ".join(sorted(alloc.address for alloc in allocs))


def scheduler_of(alloc: Alloc) -> str:
    """A cause tag: Nomad has one scheduler for counted jobs, and one for jobs on every node."""
    return "system" if alloc.job.per_node else "service"


def live_by_node(cluster: Cluster) -> dict[str, list[Alloc]]:
    by_node: dict[str, list[Alloc]] = {}
    for alloc in cluster.allocs.values():
        if alloc.live:
            by_node.setdefault(alloc.node, []).append(alloc)
    return by_node
