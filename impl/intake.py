"""Intake: storing what an event says, and queueing the jobs that it concerns.

It is given only events whose subjects exist.
"""

from collections.abc import Iterable

from allocheck.impl import history
from allocheck.impl.backoff import within_budget
from allocheck.impl.csi import settle_claims
from allocheck.impl.deployment_watcher import Watcher
from allocheck.impl.node_state import NodeState
from allocheck.impl.predicates import reaches
from allocheck.impl.state import State
from allocheck.impl.task_group import is_too_old
from allocheck.spec.model import (
    Alloc,
    CsiVolume,
    Draining,
    Job,
    JobSpec,
    Node,
    Rejection,
    Workload,
    replace,
)
from allocheck.spec.model import events as ev
from allocheck.spec.model.constants import STALE_INDEX
from allocheck.spec.model.releases import release_of


def record(state: State, event: ev.Event) -> None:
    """Each event of a burst is a commit of its own."""
    events = event.events if isinstance(event, ev.Together) else (event,)
    enforced, state.rejected = [history.index_read(state, it) for it in events], []
    for position, (each, read) in enumerate(zip(events, enforced, strict=True)):
        if read and history.has_changed(state, *read):
            state.rejected.append(Rejection(position, STALE_INDEX))
            continue
        state.commits += 1
        job_ids = record_one(state, each)
        has_released = bool(state.csi_volumes) and settle_claims(state)
        state.enqueue(job_ids | state.blocked if has_released else job_ids)


def record_one(state: State, event: ev.Event) -> set[str]:
    """Gives the IDs of the jobs to evaluate, as the functions for each family of events do."""
    if isinstance(event, ev.AllocEvent):
        return _record_alloc_event(state, event)
    if isinstance(event, ev.JobChange):
        return _if_scheduled(state, register(state, event))
    if isinstance(event, ev.ChildEvent):
        return history.launch(state, event)
    if isinstance(event, ev.NodeEvent):
        return record_node_event(state, event)
    if isinstance(event, ev.LedgerEvent):
        return _record_ledger_event(state, event)
    match event:
        case ev.StopJob():
            return _stop_job(state, event)
        case ev.Evaluate():
            if event.force_reschedule:
                _force_reschedule(state, event.job)
            return {event.job}
        case ev.Wait():
            state.now_s += event.seconds
            return ring_timers(state, state.now_s)
        case ev.Promote():
            _watcher(state, event.job).promote()
        case ev.FailDeployment():
            watcher = _watcher(state, event.job)
            watcher.fail(list(watcher.rollouts))
        case ev.Pause() if event.paused:
            _watcher(state, event.job).store("paused")
        case ev.Pause():
            _watcher(state, event.job).proceed("running")
        case ev.Vary():
            state.choice_seed = event.seed
            state.release = release_of(event.release) if event.release else state.release
        case ev.SetPreemption():
            state.preemption = frozenset(event.types)
        case ev.Configure():
            state.algorithm, state.oversubscription = event.algorithm, event.oversubscription
            state.node_limit = event.node_limit
        case ev.RegisterVolume():
            state.journal.put(state.csi_volumes, event.volume.id, CsiVolume(**vars(event.volume)))
            return set(state.blocked)
        case ev.GarbageCollect():
            history.collect_garbage(state)
        case ev.RestartServer():
            history.restore(state)
        case ev.DryRun() | ev.Together():  # neither stores anything itself
            pass
    return set()


def ring_timers(state: State, now_s: int) -> set[str]:
    rung = [state.allocs[key] for key, at_s in state.timers.items() if at_s <= now_s]
    for alloc in rung:
        state.write(replace(alloc, follow_up_at_s=None))
    return {alloc.job.id for alloc in rung}


# Jobs and deployments


def register(state: State, change: ev.JobChange) -> str:
    """Store a new version, unless the job is as it was. Gives its ID."""
    job_id = ev.job_id_of(change)
    old = state.jobs[job_id].job if job_id in state.jobs else None
    if isinstance(change, ev.Revert):
        change = ev.RunJob(history.numbered(state.jobs[job_id], change.version).spec)
    spec = submitted(old, change)
    if isinstance(change, ev.Scale) or old is None or old.stopped or old.spec != spec:
        created = state.commits if old is None else old.created
        state.store_version(Job(**vars(spec), created=created))
    return job_id


def submitted(old: Job | None, change: ev.JobChange) -> JobSpec:
    if isinstance(change, ev.RunJob):
        return change.job
    if old is None:
        raise LookupError(f"there is no job {change.job} to edit")
    return ev.edited(old.spec, change) if isinstance(change, ev.JobEdit) else old.spec


def _if_scheduled(state: State, job_id: str) -> set[str]:
    job = state.jobs[job_id].job
    return set() if job and job.is_parent else {job_id}


def _stop_job(state: State, event: ev.StopJob) -> set[str]:
    own = _if_scheduled(state, event.job)
    if event.purge:
        state.purge(event.job)
        if state.release.purge_deletes_allocs and state.delete_allocs(event.job):
            return own | state.blocked
    elif job := state.jobs[event.job].job:
        state.store_version(replace(job, stopped=True))
    return own


def _force_reschedule(state: State, job_id: str) -> None:
    job, allocs = state.jobs[job_id].job, state.jobs[job_id].allocs
    allowed = allocs.in_groups(it.name for it in job.groups if it.reschedule.enabled) if job else 0
    failed = allocs.client["failed"] & allocs.desired["run"] & allocs.collected[False]
    for alloc in allocs.select(allowed & failed):
        state.write(replace(alloc, forced=True))


def _watcher(state: State, job_id: str) -> Watcher:
    job, deployment = state.jobs[job_id].job, state.jobs[job_id].deployment
    if job is None or deployment is None:
        raise LookupError(f"{job_id} has no deployment")
    return Watcher(state, job, deployment)


# Nodes


def record_node_event(state: State, event: ev.NodeEvent) -> set[str]:
    node = Node(**vars(event.node)) if isinstance(event, ev.AddNode) else _changed(state, event)
    state.store_node(node)
    match event:
        case ev.Drain() | ev.SetEligible(eligible=False):
            return set()
        case ev.UpdateNode() if ev.new_values(event).keys() <= {"memory_mb", "csi_plugins"}:
            return set(state.blocked)
        case ev.NodeDown():
            return _jobs_for(state, node, {"service", "batch", "system"})
        case ev.AddNode() | ev.NodeUp() | ev.SetEligible() | ev.CancelDrain():
            return _jobs_for(state, node, {"service", "batch"}) | state.blocked
        case ev.SetMeta() | ev.UpdateNode():
            return _jobs_for(state, node, {"service", "batch"}) | state.blocked


def _jobs_for(state: State, node: Node, types: set[str]) -> set[str]:
    """The system jobs that reach the node, and the jobs of these types that it runs."""
    system_jobs = {job.id for job in state.system_jobs.values() if reaches(job, node)}
    return system_jobs | jobs_on(state.nodes[node.name], types)


def jobs_on(host: NodeState, types: set[str]) -> set[str]:
    return {alloc.job.id for alloc in host.holders.values() if alloc.job.type in types}


def _changed(state: State, event: ev.NodeChange) -> Node:
    host = state.nodes[event.node]
    node = host.node
    match event:
        case ev.SetEligible():
            return replace(node, eligible=event.eligible)
        case ev.SetMeta() | ev.UpdateNode():
            return ev.registered_again(node, event)
        case ev.CancelDrain():
            return replace(node, drain=None, eligible=True)
        case ev.Drain():
            at_s = None if event.deadline_s is None else state.now_s + event.deadline_s
            return replace(node, drain=Draining(at_s, event.ignore_system), eligible=False)
        case ev.NodeDown():
            there = (alloc for alloc in state.allocs.values() if alloc.node == node.name)
            awaited = any(_is_awaited(state, alloc) for alloc in there)
            return replace(node, status="disconnected" if awaited else "down")
        case ev.NodeUp():
            for alloc in [it for it in host.holders.values() if it.client == "unknown"]:
                state.write(replace(alloc, client="running", failed_at_s=None, follow_up_at_s=None))
            eligible = node.eligible or node.collected  # the server has forgotten that it was not
            return replace(node, status="ready", eligible=eligible, collected=False)


def _is_awaited(state: State, alloc: Alloc) -> bool:
    silent_s = state.now_s - (alloc.failed_at_s or 0) if alloc.client == "unknown" else 0
    return alloc.desired == "run" and silent_s < alloc.ask.disconnect.lost_after_s


# Allocations


def _record_alloc_event(state: State, event: ev.AllocEvent) -> set[str]:
    match event:
        case ev.Report():
            live = [it for it in _named(state, event.allocs) if it.live]
            changed = [it for it in live if it.client != event.status]
            if event.status == "failed":
                return _record_failures(state, changed, state.now_s - event.ago_s)
            return _record_reports(state, [replace(it, client=event.status) for it in changed])
        case ev.ConfirmStop():
            stopping = [it for it in _named(state, event.allocs) if not it.live]
            return _record_reports(state, [replace(it, client="complete") for it in stopping])
        case ev.ReportHealth():
            watched = [it for it in _named(state, event.allocs) if _awaits_health(state, it)]
            for alloc in watched:
                state.write(replace(alloc, client="running", healthy=event.healthy))
            return {alloc.job.id for alloc in watched if alloc.deployment in state.deploying}
        case ev.StopAlloc():
            oldest = next(alloc for alloc in _named(state, [event.alloc]) if alloc.live)
            state.write(replace(oldest, migration="replace"))
            return {oldest.job.id}


def _record_reports(state: State, reported: list[Alloc]) -> set[str]:
    """One that has ended frees its resources, which wakes the blocked jobs."""
    for alloc in reported:
        state.write(alloc)
        if not alloc.holds:
            state.vacate(alloc)
    return set() if all(alloc.holds for alloc in reported) else set(state.blocked)


def _record_failures(state: State, allocs: list[Alloc], at_s: int) -> set[str]:
    """A job is evaluated if its current version would reschedule the failure."""
    jobs, failed = set(), []
    for alloc in allocs:
        # A deployment's member that fails before its health is known is unhealthy.
        healthy = False if alloc.deployment and alloc.healthy is None else alloc.healthy
        failed.append(replace(alloc, client="failed", failed_at_s=at_s, healthy=healthy))
        job = state.jobs[alloc.job.id].job
        group = job and job.group(alloc.group)
        if group and within_budget(group.reschedule, alloc.attempts, state.now_s):
            jobs.add(alloc.job.id)
    return jobs | _record_reports(state, failed)


def _awaits_health(state: State, alloc: Alloc) -> bool:
    """A client watches health for a deployment; and outside one, for a service's drains."""
    if alloc.job.per_node and is_too_old(state.nodes[alloc.node].node):
        return False
    watched = alloc.ask.update.max_parallel > 0 if alloc.deployment else alloc.job.type == "service"
    return watched and alloc.desired == "run" and alloc.healthy is None


def _named(state: State, names: Iterable[str]) -> list[Alloc]:
    """What ready nodes hold under these names, each job's oldest first; with no names, all that
    they hold."""
    wanted = set(names)
    # A job's ID may have dots of its own.
    prefixes = {name[:at] for name in wanted for at, mark in enumerate(name) if mark == "."}
    jobs = [state.jobs[prefix] for prefix in sorted(prefixes) if prefix in state.jobs]
    return [
        alloc
        for job_state in (jobs if wanted else state.jobs.values())
        for alloc in job_state.allocs.values()
        if alloc.holds
        and state.nodes[alloc.node].node.status == "ready"
        and (not wanted or not wanted.isdisjoint(alloc.aliases))
    ]


# Elastic workloads


def _record_ledger_event(state: State, event: ev.LedgerEvent) -> set[str]:
    """If the node has more to offer afterwards, the blocked jobs are woken."""
    journal, host = state.journal, state.nodes[event.node]
    state.classes.stale.add(event.node)
    if isinstance(event, ev.AddWorkload):
        _add_workload(host, event)
        return set()
    workloads = dict(host.node.workloads)
    old = workloads[event.workload]
    ledger = host.ledger(old.resource)
    reserved_before = ledger.reserved
    match event:
        case ev.Request():
            workloads[event.workload] = ledger.request(journal, old, event)
        case ev.StartMigration():
            workloads[event.workload] = ledger.start_migration(journal, old)
        case ev.RemoveWorkload():
            ledger.remove(journal, workloads.pop(event.workload))
    journal.assign(host, "node", replace(host.node, workloads=workloads))
    return set(state.blocked) if ledger.reserved < reserved_before else set()


def _add_workload(host: NodeState, event: ev.AddWorkload) -> None:
    """One that is running already cannot be refused, and may have been promised its most."""
    buffer = event.most - event.size if event.running else 0
    new = Workload(event.resource, event.least, event.most, event.size + buffer, buffer)
    with host.journal.transaction() as attempt:
        fits = host.ledger(event.resource).admit(host.journal, new)
        workloads = {**host.node.workloads, event.workload: new}
        host.journal.assign(host, "node", replace(host.node, workloads=workloads))
        if not event.trial and (fits or event.running):
            attempt.commit()
