"""Deployments between evaluations: their counters, their deadlines and their ends."""

from allocheck.impl.backoff import within_budget
from allocheck.impl.state import Family, State
from allocheck.spec.model import Alloc, Deployment, DeploymentStatus, Job, Rollout, replace
from allocheck.spec.model import events as ev


def watch_deployments(state: State) -> None:
    for deployment in [state.deployments[key] for key in state.deploying]:
        family = state.families[deployment.job]
        if family.job is None or family.job.version != deployment.version:
            state.store_deployment(replace(deployment, status="cancelled"))
        else:
            _Watch(state, family, family.job, deployment).look()


def record_order(state: State, event: ev.DeploymentEvent) -> None:
    family = state.families[event.job]
    if family.job is None or family.deployment is None:
        raise LookupError(f"{event.job} has no deployment")
    watch = _Watch(state, family, family.job, family.deployment)
    if isinstance(event, ev.Promote):
        watch.promote()
    elif isinstance(event, ev.FailDeployment):
        watch.fail(list(watch.rollouts))
    elif event.paused:
        watch.store("paused")
    else:
        watch.extend_all()
        watch.store("running")
        state.enqueue([event.job])


class _Watch:
    def __init__(self, state: State, family: Family, job: Job, deployment: Deployment) -> None:
        self.state, self.family, self.job, self.deployment = state, family, job, deployment
        self.rollouts = dict(deployment.groups)
        self.policies = {group.name: group.update for group in job.groups}

    def store(self, status: DeploymentStatus) -> None:
        self.state.store_deployment(replace(self.deployment, groups=self.rollouts, status=status))

    def look(self) -> None:
        for name, old in self.rollouts.items():
            healthy, unhealthy, undecided = (
                self.family.verdicts.get((self.deployment.id, name, verdict), 0)
                for verdict in (True, False, None)
            )
            new = replace(
                old, placed=healthy + unhealthy + undecided, healthy=healthy, unhealthy=unhealthy
            )
            self.rollouts[name] = (
                self._extended(name, new) if old.placed == 0 or healthy > old.healthy else new
            )
        running = self.deployment.status == "running"
        doomed = [
            name for name, it in self.rollouts.items() if it.unhealthy and self._is_doomed(name)
        ]
        late = [name for name, it in self.rollouts.items() if running and self._is_late(it)]
        waiting = [name for name, it in self.rollouts.items() if it.canarying]
        if doomed or late:
            self.fail(doomed or late)
        elif running and waiting and all(map(self._promotes_itself, waiting)):
            self.promote()
        elif running and not waiting and self._is_complete():
            self.store("successful")
            self.state.journal.assign(self.family, "stable", self.job)
            self.state.enqueue([self.job.id])
        else:
            self.store(self.deployment.status)

    def fail(self, groups: list[str]) -> None:
        state, stable = self.state, self.family.stable
        self.store("failed")
        wanted = any(self.policies[name].auto_revert for name in groups)
        if wanted and stable is not None and stable.spec != self.job.spec:
            state.commits += 1
            state.store_job(stable.id, replace(stable, version=state.commits))
        state.enqueue([self.job.id])

    def promote(self) -> None:
        for name, rollout in self.rollouts.items():
            self.rollouts[name] = replace(rollout, promoted=True)
            for alloc in self._members(name):
                self.state.write(replace(alloc, canary=False))
        self.extend_all()
        self.store(self.deployment.status)
        self.state.enqueue([self.job.id])

    def extend_all(self) -> None:
        self.rollouts = {name: self._extended(name, it) for name, it in self.rollouts.items()}

    def _extended(self, name: str, rollout: Rollout) -> Rollout:
        seconds = self.policies[name].progress_deadline_s if rollout.placed else 0
        return replace(rollout, deadline_at_s=self.state.now_s + seconds) if seconds else rollout

    def _members(self, name: str) -> list[Alloc]:
        key = self.deployment.id, name
        return [it for it in self.family.allocs.values() if (it.deployment, it.group) == key]

    def _is_doomed(self, name: str) -> bool:
        if self.policies[name].progress_deadline_s == 0:
            return True
        return self.state.release.deployments_fail_early and not all(
            within_budget(alloc.ask.reschedule, alloc.attempts, self.state.now_s)
            for alloc in self._members(name)
            if alloc.healthy is False
        )

    def _is_late(self, rollout: Rollout) -> bool:
        needed = rollout.canaries if rollout.canarying else rollout.wanted
        at_s = rollout.deadline_at_s
        return at_s is not None and self.state.now_s >= at_s and needed > rollout.healthy

    def _promotes_itself(self, name: str) -> bool:
        ready = [it for it in self._members(name) if it.canary and it.healthy and it.live]
        return self.policies[name].auto_promote and len(ready) >= self.rollouts[name].canaries

    def _is_complete(self) -> bool:
        job = self.job
        return (
            job.id not in self.state.queue
            and all(it.wanted <= it.healthy for it in self.rollouts.values())
            and (
                job.per_node
                or all(
                    it.job.version == job.version for it in self.family.allocs.values() if it.live
                )
            )
        )
