"""Constraints hold when an allocation is placed or updated. Later changes of a node evict none."""

from collections.abc import Iterable, Iterator

from allocheck.checks.rules.allocs import names
from allocheck.checks.rules.base import Breach, Verdict, step_rule
from allocheck.checks.rules.exemptions import CHANGED_IN_BURST
from allocheck.checks.rules.step import Step
from allocheck.spec.allocation.distinct import Limit, limits, sharing
from allocheck.spec.allocation.feasibility import resolve, unsuitable
from allocheck.spec.model import Alloc


@step_rule(
    "constraints.ready-node",
    "An allocation is placed only on a ready, eligible node.",
    rank=4000,
    only_if="placed",
    evidence="Docs, how scheduling works; `node eligibility`.",
)
def ready_node(step: Step) -> Iterator[Verdict]:
    for alloc in step.placed:
        node = step.after.nodes[alloc.node]
        if not any(it.takes_work for it in step.states(alloc.node)):
            state = "ineligible" if node.status == "ready" else node.status
            yield Breach(f"{node.name} is {state}, and takes no work", f"it took {alloc.name}")


@step_rule(
    "constraints.suitable-node",
    "When an allocation is placed or updated in place, its node is in one of the job's "
    "datacenters and pool, has its drivers, host networks and devices, and meets every constraint.",
    rank=4010,
    only_if="placed_or_updated",
    evidence="Docs, constraint block; job block: `datacenters` and `node_pool`.",
)
def suitable_node(step: Step) -> Iterator[Verdict]:
    for alloc in step.placed_or_updated:
        reasons = [unsuitable(alloc.job, alloc.ask, it) for it in step.states(alloc.node)]
        if all(reasons) and (reason := reasons[-1]):
            how = "kept" if alloc.id in step.before.allocs else "placed"
            expected = f"{alloc.name} may not run on {alloc.node}: {reason[1]}"
            yield Breach(expected, f"it was {how} there")


@step_rule(
    "constraints.distinct-hosts",
    "Under `distinct_hosts`, no allocation is placed beside a live one of its job or group.",
    rank=4020,
    only_if="placed_or_updated",
    evidence="Docs, constraint block: `distinct_hosts`.",
)
def distinct_hosts(step: Step) -> Iterator[Verdict]:
    return _over_limit(step, "distinct_hosts")


@step_rule(
    "constraints.distinct-property",
    "Under `distinct_property`, an allocation is placed only on a node that has the property, "
    "and whose value is then used by no more live allocations than the limit.",
    rank=4030,
    only_if="placed_or_updated",
    evidence="Docs, constraint block: `distinct_property`.",
    exemptions=(CHANGED_IN_BURST,),
)
def distinct_property(step: Step) -> Iterator[Verdict]:
    return _over_limit(step, "distinct_property")


def _over_limit(step: Step, operator: str) -> Iterator[Verdict]:
    nodes = step.after.nodes
    moments = [(alloc, alloc.placed_in) for alloc in step.placed]
    moments += [(new, step.after.commits) for _, new in step.updated]
    for alloc, commit in moments:
        for limit in (it for it in limits(alloc.job, alloc.ask) if it.operator == operator):
            value = resolve(limit.attribute, nodes[alloc.node])
            if value is None:
                lacks = f"{alloc.node} lacks {limit.attribute}, and takes none of {alloc.job.id}"
                breach = Breach(lacks, f"it took {alloc.name}")
                yield CHANGED_IN_BURST if has_changed_value(step, limit, [alloc.node]) else breach
                continue
            siblings = [each for each in step.live_in(commit) if each.job.id == alloc.job.id]
            # While there are canaries, an older version may be placed too, under its own limits.
            siblings = [it for it in siblings if it.job == alloc.job or it.id in step.before.allocs]
            sharers = sharing(limit, value, siblings, nodes)
            if len(sharers) > limit.most:
                is_unclear = has_changed_value(step, limit, (it.node for it in sharers))
                yield CHANGED_IN_BURST if is_unclear else too_many(limit, value, sharers)


def too_many(limit: Limit, value: str, sharers: list[Alloc]) -> Breach:
    scope = sharers[0].job.id + (f".{limit.group}" if limit.group else "")
    expected = f'{limit.attribute} "{value}" may hold {limit.most} of {scope}'
    return Breach(expected, f"it holds {len(sharers)}: {names(sharers)}")


def has_changed_value(step: Step, limit: Limit, nodes: Iterable[str]) -> bool:
    """Whether a burst gave one of these nodes another value of the limited property."""
    return any(len({resolve(limit.attribute, it) for it in step.states(n)}) > 1 for n in nodes)
