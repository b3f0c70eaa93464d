"""The implementation as a target: events in, evaluations until rest, a cluster out."""

from allocheck.impl.deployment_watcher import watch_deployments
from allocheck.impl.drainer import advance_drains
from allocheck.impl.evaluation import Evaluation
from allocheck.impl.generic_scheduler import schedule_generic
from allocheck.impl.intake import record, register
from allocheck.impl.state import State
from allocheck.impl.system_scheduler import schedule_system
from allocheck.spec.model import Cluster
from allocheck.spec.model import events as ev
from allocheck.spec.model.choices import Choose, seeded
from allocheck.spec.model.constants import MOST_EVALUATIONS_A_JOB
from allocheck.spec.model.releases import USUAL, Release
from allocheck.target import ALL_FEATURES, Target


class Implementation(Target):
    """Given a `choose`, it asks it the same questions as the reference does, in the same order.
    Without one it takes the canonical choices, and never lists the others."""

    features = ALL_FEATURES

    def __init__(self, release: Release = USUAL, choose: Choose | None = None) -> None:
        self.state = State(release)
        self._release, self._given_choose = release, choose

    def reset(self) -> Cluster:
        self.state = State(self._release)
        return self.state.snapshot()

    def apply(self, event: ev.Event) -> Cluster:
        return self.state.snapshot(self.advance(event))

    def advance(self, event: ev.Event) -> frozenset[str]:
        """As `apply`, without listing the whole cluster. Gives a dry run's forecast."""
        state = self.state
        state.refusals = {}
        record(state, event)
        choose = self._given_choose or (seeded(state.choice_seed) if state.choice_seed else None)
        if isinstance(event, ev.DryRun):
            return self.dry_run(event.change, choose)
        self._come_to_rest(choose)
        state.classes.refresh()
        return frozenset()

    def dry_run(self, change: ev.JobChange, choose: Choose | None) -> frozenset[str]:
        with self.state.journal.transaction():
            return self.submit(change, choose)

    def submit(self, change: ev.JobChange, choose: Choose | None) -> frozenset[str]:
        """Register a job and evaluate it, and nothing else. Gives the groups that were refused."""
        return frozenset(self._evaluate(register(self.state, change), choose).unplaced)

    def _come_to_rest(self, choose: Choose | None) -> None:
        """Let the watchers act and evaluate the most urgent job, until the queue stays empty."""
        state = self.state

        def urgency(job_id: str) -> int:
            job = state.jobs[job_id].job
            return -job.priority if job else 0

        for _ in range(MOST_EVALUATIONS_A_JOB * (len(state.jobs) + 1)):
            watch_deployments(state)
            advance_drains(state)
            if not state.queue:
                return
            if choose:
                job_id = choose("evaluation", sorted(state.queue, key=urgency))
            else:
                job_id = min(state.queue, key=urgency)
            state.queue.remove(job_id)
            run = self._evaluate(job_id, choose)
            if run.unplaced:
                state.blocked.add(job_id)
                state.refusals[job_id] = run.unplaced
            else:
                state.blocked.discard(job_id)
                state.refusals.pop(job_id, None)
            victims = {victim for victim in run.evicted_jobs if state.jobs[victim].job}
            state.enqueue(victims | state.blocked if run.freed else victims)
        raise RuntimeError("evaluations keep coming")

    def new_evaluation(self, job_id: str, choose: Choose | None) -> Evaluation:
        return Evaluation(self.state, job_id, choose)

    def _evaluate(self, job_id: str, choose: Choose | None) -> Evaluation:
        run = self.new_evaluation(job_id, choose)
        if run.job_state.job and run.job_state.job.per_node:
            schedule_system(run, run.job_state.job)
        else:
            schedule_generic(run)
        run.finish()
        return run
