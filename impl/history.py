"""Earlier versions, children, garbage collection, and a new leader's restore."""

from allocheck.impl.alloc_table import Rows
from allocheck.impl.reconciler import counted
from allocheck.impl.state import JobState, State
from allocheck.impl.system_scheduler import fills_its_place
from allocheck.spec.model import Alloc, Job, replace
from allocheck.spec.model import events as ev


def numbered(job_state: JobState, number: int) -> Job:
    return job_state.history[number - job_state.history[0].number]


def index_read(state: State, event: ev.Event) -> tuple[str, int | None] | None:
    """For a write that enforces an index: its job, and the version that it has read. That is 0 for
    no job, and None where it names a version that there is not."""
    if not isinstance(event, ev.RunJob | ev.Scale) or (back := event.enforce_index) is None:
        return None
    job_state = state.jobs.get(job_id := ev.job_id_of(event))
    if job_state is None or job_state.job is None:
        return job_id, None if back or isinstance(event, ev.Scale) else 0
    versions = [it.version for it in (*job_state.history, job_state.job)]
    return job_id, versions[-1 - back] if back < len(versions) else None


def has_changed(state: State, job_id: str, read: int | None) -> bool:
    job = state.jobs[job_id].job if job_id in state.jobs else None
    return read != (job.version if job else 0)


def launch(state: State, event: ev.ChildEvent) -> set[str]:
    """Gives the child, if there is to be one."""
    parent = state.jobs[event.job].job
    if parent is None or (isinstance(event, ev.Launch) and would_overlap(state, parent, event)):
        return set()
    stem, number = f"{parent.id}/{'periodic' if parent.periodic else 'dispatch'}-", 1
    while (old := state.jobs.get(f"{stem}{number}")) and (old.job or old.placed):
        number += 1
    child = replace(parent, id=f"{stem}{number}", parent=parent.id, created=state.commits)
    state.store_version(replace(child, periodic=None, parameterized=None))
    return {child.id}


def would_overlap(state: State, parent: Job, event: ev.Launch) -> bool:
    if not (event.on_schedule and parent.periodic and parent.periodic.prohibit_overlap):
        return False
    return any(state.status(it).status != "dead" for it in state.children_of(parent.id))


def collect_garbage(state: State) -> None:
    for job_id, job_state in list(state.jobs.items()):
        job, allocs = job_state.job, job_state.allocs
        is_dead = job is not None and state.status(job).status == "dead"
        if job and is_dead and (job.stopped or job.type.endswith("batch")) and not allocs.holding:
            state.purge(job_id)
            state.delete_allocs(job_id)
            continue
        ended = allocs.collected[False] & ~allocs.holding
        for alloc in allocs.select(ended & ~still_needed(state, job_state, is_dead)):
            if alloc.id not in state.timers:
                state.write(replace(alloc, collected=True))
    for name in sorted(state.unreachable):
        host = state.nodes[name]
        if host.node.status == "down" and not host.holders:
            state.store_node(replace(host.node, collected=True, drain=None))


def still_needed(state: State, job_state: JobState, is_dead: bool) -> Rows:
    """The allocations without which the job would run something again, or too soon."""
    job, allocs, groups = job_state.job, job_state.allocs, job_state.groups
    if job is None or job.type == "system" or (is_dead and job.type == "service"):
        return 0
    if job.type == "sysbatch":
        last = (state.allocs[ids[-1]] for ids in job_state.placed.values())
        done = (it for it in last if it.group in groups and fills_its_place(it, groups[it.group]))
        return allocs.rows_of(done) & allocs.desired["run"]
    members = counted(allocs, job) & allocs.in_groups(groups)
    if job.type == "batch":
        return members
    return allocs.rows_of(it for it in allocs.select(members) if _may_retry(state, job_state, it))


def _may_retry(state: State, job_state: JobState, alloc: Alloc) -> bool:
    policy = job_state.groups[alloc.group].group.reschedule
    horizon_s = state.now_s - policy.interval_s
    is_forgiven = bool(alloc.attempts) and alloc.attempts[-1].at_s < horizon_s
    return policy.unlimited or (policy.attempts > 0 and not is_forgiven)


def restore(state: State) -> None:
    """A new leader builds its timers and its classes of nodes from what is stored."""
    timed = ((key, it.follow_up_at_s) for key, it in state.allocs.items())
    state.timers = {key: at_s for key, at_s in timed if at_s is not None}
    state.classes.stale.update(state.nodes)
