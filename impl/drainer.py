"""The node drainer: it marks the allocations of draining nodes for migration, a few at a time."""

from allocheck.impl.state import State
from allocheck.spec.model import Alloc, Group, replace


def advance_drains(state: State) -> None:
    moved = True
    while state.draining and moved:
        for host in [it for name, it in state.nodes.items() if name in state.draining]:
            drain, holders = host.node.drain, list(host.holders.values())
            if drain is None:
                continue
            # System allocations go last, and everything goes at the deadline.
            others = [alloc for alloc in holders if alloc.job.type != "system"]
            at_s = drain.deadline_at_s
            if not others or (at_s is not None and state.now_s >= at_s):
                _mark(state, others if drain.ignore_system else holders)
                state.store_node(replace(host.node, drain=None))
        moved = _mark(state, _next_batch(state))


def _next_batch(state: State) -> list[Alloc]:
    """The allocations of services that may move now, each group's oldest first."""
    batch: list[Alloc] = []
    holders = (it for name in state.draining for it in state.nodes[name].holders.values())
    for job_id in {alloc.job.id for alloc in holders}:
        job, allocs = state.jobs[job_id].job, state.jobs[job_id].allocs
        for group in job.groups if job and job.type == "service" else ():
            unmarked = allocs.live & allocs.migration["none"] & allocs.group[group.name]
            allowed = may_migrate(group, (unmarked & ~allocs.healthy[None]).bit_count())
            batch += [it for it in allocs.select(unmarked) if it.node in state.draining][:allowed]
    return batch


def may_migrate(group: Group, settled: int) -> int:
    """At most `migrate_parallel` of the count may be moving, missing or without a health report."""
    return max(0, group.migrate_parallel - group.count + settled)


def _mark(state: State, allocs: list[Alloc]) -> bool:
    """Says whether there was any to mark."""
    allocs = [alloc for alloc in allocs if alloc.desired == "run" and alloc.migration == "none"]
    for alloc in allocs:
        retired = alloc.job.type == "batch" and state.release.retires_drained_batch
        state.write(replace(alloc, migration="retire" if retired else "replace"))
    state.enqueue(alloc.job.id for alloc in allocs)
    return bool(allocs)
