"""Constraints hold when an allocation is placed or updated. Later changes of a node evict none."""

from collections.abc import Iterator

from allocheck.checks.rules.base import Breach, Verdict, names, step_rule
from allocheck.checks.rules.exemptions import (
    CHANGED_IN_BURST,
)
from allocheck.checks.rules.step import Step
from allocheck.spec.cluster import Alloc
from allocheck.spec.distinct import limits, sharing
from allocheck.spec.feasibility import covers, resolve, unsuitable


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
            yield Breach(
                f"{node.name} is {state}, and takes no work", f"it took {alloc.name}", (state,)
            )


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
            keyword, phrase = reason
            how = "kept" if alloc.id in step.before.allocs else "placed"
            previous = step.after.allocs.get(alloc.previous or "")
            stuck = (
                how == "placed" and alloc.ask.sticky and previous and previous.node == alloc.node
            )
            yield Breach(
                f"{alloc.name} may not run on {alloc.node}: {phrase}",
                f"it was {how} there",
                (
                    "sticky",
                    "job-moved"
                    if previous and covers(previous.job, step.after.nodes[alloc.node])
                    else "node-moved",
                )
                if stuck
                else ("out-of-scope" if keyword in ("pool", "datacenter") else keyword, how),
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
                yield Breach(lacks, f"it took {alloc.name}", ("missing",))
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
                    (_occasion(step, alloc, commit),),
                )


def _has_changed(step: Step, attribute: str, allocs: list[Alloc]) -> bool:
    return any(len({resolve(attribute, it) for it in step.states(a.node)}) > 1 for a in allocs)


def _occasion(step: Step, alloc: Alloc, commit: int) -> str:
    """What the plan was about. Any of its placements may be the one too many."""
    if alloc.id in step.before.allocs:
        return "in-place"
    stopped = [
        a for a in step.stopped if a.job.id == alloc.job.id and (a.stopped_in or 0) <= commit
    ]
    # What the plan replaced or wrote off that was live no longer.
    replaced = {each.previous for each in step.placed if each.placed_in == commit}
    for old in step.before.allocs.values():
        new = step.after.allocs.get(old.id, old)
        touched = old.id in replaced or new in stopped or old.client != new.client == "lost"
        touched |= (new.job.id, new.desired, new.client) == (alloc.job.id, "run", "failed")
        if touched and (not old.live or new.client in ("failed", "complete")):
            return "ended-predecessor"
    if any(each.client == "lost" for each in stopped):
        return "lost"
    if alloc.job.per_node and any(it.stopping for it in step.before.allocs_of(alloc.job.id)):
        return "ended-predecessor"  # which that scheduler stops again in each plan
    return "update" if stopped else "new"
