"""Storing what an event says, and queueing the jobs that it concerns."""

from collections.abc import Iterable

from allocheck.impl.backoff import within_budget
from allocheck.impl.deployer import record_order
from allocheck.impl.predicates import reaches
from allocheck.impl.state import State
from allocheck.impl.workloads import record_workload
from allocheck.spec.model import Alloc, Draining, Job, Node, replace
from allocheck.spec.model import events as ev
from allocheck.spec.model.releases import release_of


def record(state: State, event: ev.Event) -> None:
    for each in event.events if isinstance(event, ev.Together) else (event,):
        state.commits += 1
        state.enqueue(_concerned(state, each))


def register(state: State, change: ev.JobChange) -> str:
    job_id = ev.job_id_of(change)
    family = state.families.get(job_id)
    old = family.job if family else None
    if isinstance(change, ev.RunJob):
        spec = change.job
    elif old:
        spec = ev.edited(old.spec, change)
    else:
        raise LookupError(f"there is no job {job_id} to edit")
    if isinstance(change, ev.Scale) or old is None or old.stopped or old.spec != spec:
        created = state.commits if old is None else old.created
        state.store_job(job_id, Job(**vars(spec), version=state.commits, created=created))
    return job_id


def _concerned(state: State, event: ev.Event) -> set[str]:
    if isinstance(event, ev.Report | ev.ConfirmStop):
        return _record_report(state, event)
    if isinstance(event, ev.JobChange):
        return {register(state, event)}
    if isinstance(event, ev.AddNode | ev.NodeChange):
        return _record_node(state, event)
    if isinstance(event, ev.ReportHealth):
        return _record_health(state, event)
    if isinstance(event, ev.LedgerEvent):
        state.cohorts.stale.add(event.node)
        return set(state.blocked) if record_workload(state.books[event.node], event) else set()
    if isinstance(event, ev.StopJob):
        return _record_stop(state, event)
    if isinstance(event, ev.StopAlloc):
        oldest = next(alloc for alloc in _named(state, [event.alloc]) if alloc.live)
        state.write(replace(oldest, migration="replace"))
        return {oldest.job.id}
    if isinstance(event, ev.Evaluate):
        if event.force_reschedule:
            _force(state, event.job)
        return {event.job}
    if isinstance(event, ev.Wait):
        state.now_s += event.seconds
        rung = [state.allocs[it] for it, at_s in state.timers.items() if at_s <= state.now_s]
        for alloc in rung:
            state.write(replace(alloc, follow_up_at_s=None))
        return {alloc.job.id for alloc in rung}
    if isinstance(event, ev.DeploymentEvent):
        record_order(state, event)
    elif isinstance(event, ev.Vary):
        state.choice_seed = event.seed
        state.release = release_of(event.release) if event.release else state.release
    elif isinstance(event, ev.SetPreemption):
        state.preemption = frozenset(event.types)
    elif isinstance(event, ev.Configure):
        state.algorithm, state.oversubscription = event.algorithm, event.oversubscription
    return set()


def _record_stop(state: State, event: ev.StopJob) -> set[str]:
    if event.purge:
        state.purge(event.job)
        if state.release.purge_deletes_allocs and state.forget(event.job):
            return {event.job} | state.blocked
    elif job := state.families[event.job].job:
        state.store_job(event.job, replace(job, stopped=True, version=state.commits))
    return {event.job}


def _force(state: State, job_id: str) -> None:
    family = state.families[job_id]
    groups = family.job.groups if family.job else ()
    allowed = {group.name for group in groups if group.reschedule.enabled}
    for alloc in list(family.allocs.values()):
        if alloc.client == "failed" and alloc.desired == "run" and alloc.group in allowed:
            state.write(replace(alloc, forced=True))


def _record_node(state: State, event: ev.AddNode | ev.NodeChange) -> set[str]:
    node = Node(**vars(event.node)) if isinstance(event, ev.AddNode) else _changed(state, event)
    state.store_node(node)
    if isinstance(event, ev.Drain) or (isinstance(event, ev.SetEligible) and not event.eligible):
        return set()
    jobs = set() if isinstance(event, ev.NodeDown) else set(state.blocked)
    if isinstance(event, ev.UpdateNode) and event == ev.UpdateNode(
        node.name, memory_mb=node.memory_mb
    ):
        return jobs
    holders = state.books[node.name].holders.values()
    jobs.update(alloc.job.id for alloc in holders if alloc.job.type in ("service", "batch"))
    if isinstance(event, ev.NodeDown):
        jobs.update(alloc.job.id for alloc in holders if alloc.job.type == "system")
    jobs.update(job.id for job in state.system_jobs.values() if reaches(job, node))
    return jobs


def _changed(state: State, event: ev.NodeChange) -> Node:
    book = state.books[event.node]
    node, holders = book.node, list(book.holders.values())
    if isinstance(event, ev.SetEligible):
        return replace(node, eligible=event.eligible)
    if isinstance(event, ev.SetMeta | ev.UpdateNode):
        return ev.registered_again(node, event)
    if isinstance(event, ev.CancelDrain):
        return replace(node, drain=None, eligible=True)
    if isinstance(event, ev.Drain):
        deadline_at_s = (
            event.deadline_s if event.deadline_s is None else event.deadline_s + state.now_s
        )
        return replace(node, drain=Draining(deadline_at_s, event.ignore_system), eligible=False)
    if isinstance(event, ev.NodeDown):
        awaited = any(
            it.node == node.name and _is_awaited(state, it) for it in state.allocs.values()
        )
        return replace(node, status="disconnected" if awaited else "down")
    for alloc in holders:
        if alloc.client == "unknown":
            state.write(replace(alloc, client="running", failed_at_s=None, follow_up_at_s=None))
    return replace(node, status="ready")


def _is_awaited(state: State, alloc: Alloc) -> bool:
    silent_s = state.now_s - (alloc.failed_at_s or 0) if alloc.client == "unknown" else 0
    return alloc.desired == "run" and silent_s < alloc.ask.disconnect.lost_after_s


def _record_report(state: State, event: ev.Report | ev.ConfirmStop) -> set[str]:
    is_confirmation = isinstance(event, ev.ConfirmStop)
    status = event.status if isinstance(event, ev.Report) else "complete"
    jobs: set[str] = set()
    for alloc in _named(state, event.allocs):
        if alloc.live == is_confirmation or alloc.client == status:
            continue
        told = replace(alloc, client=status)
        if isinstance(event, ev.Report) and status == "failed":
            undecided = alloc.deployment is not None and alloc.healthy is None
            healthy = False if undecided else alloc.healthy
            told = replace(told, failed_at_s=state.now_s - event.ago_s, healthy=healthy)
            job = state.families[alloc.job.id].job
            group = job and job.group(alloc.group)
            if group and within_budget(group.reschedule, alloc.attempts, state.now_s):
                jobs.add(alloc.job.id)
        state.write(told)
        if status != "running":
            state.vacate(alloc)
            jobs |= state.blocked
    return jobs


def _record_health(state: State, event: ev.ReportHealth) -> set[str]:
    jobs = set()
    for alloc in _named(state, event.allocs):
        if alloc.deployment is None:
            watched = alloc.job.type == "service"
        else:
            watched = alloc.ask.update.max_parallel > 0
        if watched and alloc.desired == "run" and alloc.healthy is None:
            state.write(replace(alloc, client="running", healthy=event.healthy))
            if alloc.deployment in state.deploying:
                jobs.add(alloc.job.id)
    return jobs


def _named(state: State, names: Iterable[str]) -> list[Alloc]:
    """What ready nodes hold under these names, each job's oldest first; with no names, all that
    they hold."""
    wanted = set(names)
    # A job's ID may have dots of its own.
    prefixes = {name[:at] for name in wanted for at, mark in enumerate(name) if mark == "."}
    families = [state.families[it] for it in sorted(prefixes) if it in state.families]
    return [
        alloc
        for family in (families if wanted else state.families.values())
        for alloc in family.allocs.values()
        if alloc.holds
        and state.books[alloc.node].node.status == "ready"
        and (not wanted or not wanted.isdisjoint(alloc.aliases))
    ]
