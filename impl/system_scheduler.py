"""One evaluation of a system or sysbatch job, which wants each group's count on every node."""

from typing import NamedTuple

from allocheck.impl.evaluation import Evaluation
from allocheck.impl.pacing import Pace, update_deployment
from allocheck.impl.predicates import reaches
from allocheck.impl.task_group import TaskGroup, restart_fields
from allocheck.spec.model import Alloc, Job


class _Placement(NamedTuple):
    node: str
    name_index: int
    previous: Alloc | None  # the last on that node under that name
    canary: bool = False


def schedule_system(run: Evaluation, job: Job) -> None:
    groups, allocs = run.job_state.groups, run.allocs
    # Gaps are found first: one that this evaluation makes stays open until the next. Likewise,
    # what turns unknown now is not found lost until then.
    work = {name: _gaps(run, ask) for name, ask in groups.items()}
    lost = run.lost()
    run.mark_unknown()
    run.lose(lost)
    run.stop_all(allocs.live & ~(allocs.in_groups(groups) & allocs.migration["none"]))
    outdated = {name: _inspect_nodes(run, ask) for name, ask in groups.items()}
    paces = [Pace(run, ask, outdated[name], len(work[name])) for name, ask in groups.items()]
    # An outdated allocation is stopped whether or not its replacement fits. A canary takes the
    # place of one, since there is no other node for it.
    for pace in paces:
        for alloc in pace.destructive[: _updates_allowed(pace)]:
            run.stop(alloc)
            work[alloc.group].append(_Placement(alloc.node, alloc.index, alloc, pace.canarying))
    for ask, placements in run.in_turn(work):
        for node, index, previous, canary in sorted(placements, key=lambda each: each[:2]):
            for host in run.feasible(ask, index, [run.state.nodes[node]]):
                run.place(ask, index, host, previous, (), canary)
    if not job.stopped:
        update_deployment(run, job, paces)


def _gaps(run: Evaluation, ask: TaskGroup) -> list[_Placement]:
    """The names that lack an allocation, on each node that could take one."""
    gaps = []
    for name, host in run.state.nodes.items():
        if host.node.takes_work and reaches(ask.job, host.node):
            for index in range(ask.group.count):
                placed = run.job_state.placed.get((name, ask.group.name, index))
                last = run.state.allocs[placed[-1]] if placed else None
                if last is None or not fills_its_place(last, ask):
                    gaps.append(_Placement(name, index, last))
    return gaps


def fills_its_place(alloc: Alloc, ask: TaskGroup) -> bool:
    """However it ended, sysbatch work runs again only after a destructive change."""
    runs_once = ask.job.type == "sysbatch"
    return alloc.live or (runs_once and restart_fields(alloc.ask) == ask.restart_fields)


def _inspect_nodes(run: Evaluation, ask: TaskGroup) -> list[Alloc]:
    """Stop what is beyond the count, or on a node that has left the job's datacenters or pool.
    Gives what is outdated and can be replaced. Drains and silent nodes take their own course."""
    outdated = []
    for alloc in run.allocs.select(run.allocs.live & run.allocs.group[ask.group.name]):
        node = run.state.nodes[alloc.node].node
        if alloc.index >= ask.group.count or (node.takes_work and not reaches(ask.job, node)):
            run.stop(alloc)
        elif alloc.job.version != ask.job.version and node.status == "ready" and not node.drain:
            if node.eligible:
                outdated.append(alloc)
            elif run.state.release.stops_outdated_on_ineligible:
                run.stop(alloc)
    return outdated


def _updates_allowed(pace: Pace) -> int:
    if pace.canarying:
        allocs = pace.run.allocs
        return pace.canaries_short(pace.current & allocs.live & allocs.canary[True])
    return 0 if pace.halted else pace.budget()
