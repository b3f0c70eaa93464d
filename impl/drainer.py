"""Marking the allocations of draining nodes for migration."""

from allocheck.impl.state import State
from allocheck.spec.model import Alloc, replace


def advance_drains(state: State) -> None:
    moved = True
    while state.draining and moved:
        for book in [it for name, it in state.books.items() if name in state.draining]:
            terms, holders = book.node.drain, list(book.holders.values())
            if terms is None:
                continue
            expired = terms.deadline_at_s is not None and state.now_s >= terms.deadline_at_s
            if expired or not any(alloc.job.type != "system" for alloc in holders):
                spare_system = terms.ignore_system
                _mark(
                    state, [it for it in holders if not (spare_system and it.job.type == "system")]
                )
                state.store_node(replace(book.node, drain=None))
        moved = _mark(state, _next_batch(state))


def _next_batch(state: State) -> list[Alloc]:
    batch: list[Alloc] = []
    for job_id in {
        it.job.id for name in state.draining for it in state.books[name].holders.values()
    }:
        family = state.families[job_id]
        if family.job is None or family.job.type != "service":
            continue
        allowance = {it.name: it.migrate_parallel - it.count for it in family.job.groups}
        unmarked = [it for it in family.allocs.values() if it.live and it.migration == "none"]
        for alloc in unmarked:
            if alloc.healthy is not None and alloc.group in allowance:
                allowance[alloc.group] += 1
        for alloc in unmarked:
            if alloc.node in state.draining and allowance.get(alloc.group, 0) > 0:
                allowance[alloc.group] -= 1
                batch.append(alloc)
    return batch


def _mark(state: State, allocs: list[Alloc]) -> bool:
    allocs = [alloc for alloc in allocs if alloc.desired == "run" and alloc.migration == "none"]
    for alloc in allocs:
        retired = alloc.job.type == "batch" and state.release.retires_drained_batch
        state.write(replace(alloc, migration="retire" if retired else "replace"))
    state.enqueue(alloc.job.id for alloc in allocs)
    return bool(allocs)
