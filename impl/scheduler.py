"""The implementation as a target: events in, evaluations until rest, a cluster out."""

from collections.abc import Iterable
from dataclasses import replace

from allocheck.impl.backoff import within_budget
from allocheck.impl.counted import schedule_counted
from allocheck.impl.evaluation import Evaluation
from allocheck.impl.everywhere import schedule_everywhere
from allocheck.impl.state import State
from allocheck.impl.workloads import record_workload
from allocheck.spec import events as ev
from allocheck.spec.choices import Choose, seeded
from allocheck.spec.cluster import Alloc, Cluster
from allocheck.spec.constants import MOST_EVALUATIONS_A_JOB
from allocheck.spec.jobs import Job
from allocheck.spec.nodes import Node
from allocheck.spec.releases import NEWEST, Release, release_of
from allocheck.spec.target import Target


class Implementation(Target):
    """Given a `choose`, it asks it the same questions as the reference does, in the same order.
    Without one it takes the canonical choices, and never lists the others."""

    def __init__(self, release: Release = NEWEST, choose: Choose | None = None) -> None:
        self.state = State(release)
        self._release, self._given_choose = release, choose
        self._choose = choose

    def reset(self) -> Cluster:
        self.state = State(self._release)
        self._choose = self._given_choose
        return self.state.snapshot()

    def apply(self, event: ev.Event) -> Cluster:
        state = self.state
        state.commits += 1
        if isinstance(event, ev.DryRun):
            with state.journal.transaction():
                unplaced = self._evaluate(self._register(event.change)).unplaced
            return state.snapshot(frozenset(unplaced))
        self._drain(sorted(self._record(event)))
        return state.snapshot()

    def _drain(self, queue: list[str]) -> None:
        state = self.state

        def urgency(job_id: str) -> int:
            job = state.families[job_id].job
            return -job.priority if job else 0

        for _ in range(MOST_EVALUATIONS_A_JOB * (len(state.families) + 1)):
            if not queue:
                return
            if self._choose:
                job_id = self._choose("evaluation", sorted(queue, key=urgency))
            else:
                job_id = min(queue, key=urgency)
            queue.remove(job_id)
            run = self._evaluate(job_id)
            if run.unplaced:
                state.blocked.add(job_id)
            else:
                state.blocked.discard(job_id)
            victims = sorted(run.evicted_jobs.difference(queue))
            queue += [victim for victim in victims if state.families[victim].job]
        raise RuntimeError("evaluations keep coming")

    def _evaluate(self, job_id: str) -> Evaluation:
        run = Evaluation(self.state, job_id, self._choose)
        if run.family.job and run.family.job.per_node:
            schedule_everywhere(run)
        else:
            schedule_counted(run)
        run.finish()
        return run

    def _record(self, event: ev.Event) -> set[str]:
        """Store what the event says, and give the jobs to evaluate."""
        state = self.state
        if isinstance(event, ev.Report | ev.ConfirmStop):
            return self._record_report(event)
        if isinstance(event, ev.JobChange):
            return {self._register(event)}
        if isinstance(event, ev.AddNode | ev.NodeChange):
            return self._record_node(event)
        if isinstance(event, ev.LedgerEvent):
            return set(state.blocked) if record_workload(state.books[event.node], event) else set()
        if isinstance(event, ev.StopJob):
            job = state.families[event.job].job
            stopped = job and replace(job, stopped=True, version=state.commits)
            state.store_job(event.job, None if event.purge else stopped)
            deletes = event.purge and state.release.purge_deletes_allocs
            return {event.job} | (state.blocked if deletes and state.forget(event.job) else set())
        if isinstance(event, ev.Evaluate):
            if event.force_reschedule:
                self._force(event.job)
            return {event.job}
        if isinstance(event, ev.Wait):
            state.now_s += event.seconds
            rung = [state.allocs[it] for it, at_s in state.timers.items() if at_s <= state.now_s]
            for alloc in rung:
                state.write(replace(alloc, follow_up_at_s=None))
            return {alloc.job.id for alloc in rung}
        if isinstance(event, ev.Vary):
            state.choice_seed = event.seed
            state.release = release_of(event.release) if event.release else state.release
            self._choose = self._given_choose or (seeded(event.seed) if event.seed else None)
        if isinstance(event, ev.SetPreemption):
            state.preemption = frozenset(event.types)
        return set()

    def _register(self, change: ev.JobChange) -> str:
        job_id = ev.job_id_of(change)
        family = self.state.families.get(job_id)
        old = family.job if family else None
        if isinstance(change, ev.RunJob):
            spec = change.job
        elif old:
            spec = ev.edited(old.spec, change)
        else:
            raise LookupError(f"there is no job {job_id} to edit")
        if isinstance(change, ev.Scale) or old is None or old.stopped or old.spec != spec:
            self.state.store_job(job_id, Job(**vars(spec), version=self.state.commits))
        return job_id

    def _force(self, job_id: str) -> None:
        family = self.state.families[job_id]
        groups = family.job.groups if family.job else ()
        allowed = {group.name for group in groups if group.reschedule.enabled}
        for alloc in list(family.allocs.values()):
            if alloc.client == "failed" and alloc.desired == "run" and alloc.group in allowed:
                self.state.write(replace(alloc, forced=True))

    def _record_node(self, event: ev.AddNode | ev.NodeChange) -> set[str]:
        state = self.state
        if isinstance(event, ev.AddNode):
            node = Node(**vars(event.node))
        elif isinstance(event, ev.SetEligible):
            node = replace(state.books[event.node].node, eligible=event.eligible)
        elif isinstance(event, ev.SetMeta):
            node = ev.with_meta(state.books[event.node].node, event)
        else:
            node = state.books[event.node].node
            node = replace(node, status="ready" if isinstance(event, ev.NodeUp) else "down")
        state.store_node(node)
        if isinstance(event, ev.SetEligible) and not event.eligible:
            return set()
        jobs = set() if isinstance(event, ev.NodeDown) else set(state.blocked)
        holders = state.books[node.name].holders.values()
        jobs.update(alloc.job.id for alloc in holders if alloc.job.type in ("service", "batch"))
        for job_id, family in state.families.items():
            job = family.job
            if (
                job
                and family.groups
                and job.type == "system"
                and node.datacenter in job.datacenters
            ):
                jobs.add(job_id)
        return jobs

    def _record_report(self, event: ev.Report | ev.ConfirmStop) -> set[str]:
        state = self.state
        is_confirmation = isinstance(event, ev.ConfirmStop)
        status = event.status if isinstance(event, ev.Report) else "complete"
        jobs: set[str] = set()
        for alloc in self._named(event.allocs):
            if alloc.live == is_confirmation or alloc.client == status:
                continue
            failed = isinstance(event, ev.Report) and status == "failed"
            at_s = state.now_s - event.ago_s if isinstance(event, ev.Report) and failed else None
            state.write(replace(alloc, client=status, failed_at_s=at_s))
            if status != "running":
                state.vacate(alloc)
                jobs |= state.blocked
            ask = state.families[alloc.job.id].groups.get(alloc.group)
            if failed and ask and within_budget(ask.group.reschedule, alloc.attempts, state.now_s):
                jobs.add(alloc.job.id)
        return jobs

    def _named(self, names: Iterable[str]) -> list[Alloc]:
        """What ready nodes hold under these names; with no names, all that they hold."""
        wanted = set(names)
        return [
            alloc
            for book in self.state.books.values()
            if book.node.status == "ready"
            for alloc in book.holders.values()
            if not wanted or alloc.name in wanted or alloc.address in wanted
        ]
