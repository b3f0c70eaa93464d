"""Constraints hold when an allocation is placed or updated. Later changes of a node evict none."""

from collections.abc import Iterator

from allocheck.checks.rules.base import Breach, Verdict, names, step_rule
from allocheck.checks.rules.exemptions import CHANGED_IN_BURST
from allocheck.checks.rules.step import Step
from allocheck.spec.allocation.distinct import limits, sharing
from allocheck.spec.allocation.feasibility import resolve, unsuitable
from allocheck.spec.model import Alloc


@step_rule(
    "constraints.ready-node",
    "An allocation is placed only on a ready, eligible node.",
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
    evidence="Docs, constraint block; job block: `datacenters` and `node_pool`.",
)
def suitable_node(step: Step) -> Iterator[Verdict]:
    for alloc in step.placed + [new for _, new in step.updated]:
        reasons = [unsuitable(alloc.job, alloc.ask, it) for it in step.states(alloc.node)]
        if all(reasons) and (reason := reasons[-1]):
            how = "kept" if alloc.id in step.before.allocs else "placed"
            yield Breach(
                f"{alloc.name} may not run on {alloc.node}: {reason[1]}", f"it was {how} there"
            )


@step_rule(
    "constraints.distinct-hosts",
    "Under `distinct_hosts`, no allocation is placed beside a live one of its job or group.",
    evidence="Docs, constraint block: `distinct_hosts`.",
)
def distinct_hosts(step: Step) -> Iterator[Verdict]:
    return _crowded(step, "distinct_hosts")


@step_rule(
    "constraints.distinct-property",
    "Under `distinct_property`, an allocation is placed only on a node that has the property, "
    "and whose value is then used by no more live allocations than the limit.",
    evidence="Docs, constraint block: `distinct_property`.",
    exemptions=(CHANGED_IN_BURST,),
)
def distinct_property(step: Step) -> Iterator[Verdict]:
    return _crowded(step, "distinct_property")


def _crowded(step: Step, operator: str) -> Iterator[Verdict]:
    nodes = step.after.nodes
    moments = [(alloc, alloc.placed_in) for alloc in step.placed]
    moments += [(new, step.after.commits) for _, new in step.updated]
    for alloc, commit in moments:
        for limit in limits(alloc.job, alloc.ask):
            if limit.operator != operator:
                continue
            value = resolve(limit.attribute, nodes[alloc.node])
            if value is None and _has_changed(step, limit.attribute, [alloc]):
                yield CHANGED_IN_BURST
                continue
            if value is None:
                lacks = f"{alloc.node} lacks {limit.attribute}, and takes none of {alloc.job.id}"
                yield Breach(lacks, f"it took {alloc.name}")
                continue
            siblings = [each for each in step.live_in(commit) if each.job.id == alloc.job.id]
            # While there are canaries, an older version may be placed too, under its own limits.
            siblings = [it for it in siblings if it.job == alloc.job or it.id in step.before.allocs]
            crowd = sharing(limit, value, siblings, nodes)
            if len(crowd) > limit.most and _has_changed(step, limit.attribute, crowd):
                yield CHANGED_IN_BURST
            elif len(crowd) > limit.most:
                scope = alloc.job.id + (f".{limit.group}" if limit.group else "")
                yield Breach(
                    f'{limit.attribute} "{value}" may hold {limit.most} of {scope}',
                    f"it holds {len(crowd)}: {names(crowd)}",
                )


def _has_changed(step: Step, attribute: str, allocs: list[Alloc]) -> bool:
    return any(len({resolve(attribute, it) for it in step.states(a.node)}) > 1 for a in allocs)
