"""The deployment watcher: between evaluations it counts health, keeps deadlines, promotes
canaries, and ends deployments."""

from allocheck.impl.alloc_table import Rows
from allocheck.impl.backoff import within_budget
from allocheck.impl.state import State
from allocheck.spec.model import Deployment, DeploymentStatus, Job, Rollout, Update, replace


def watch_deployments(state: State) -> None:
    for deployment in [state.deployments[key] for key in state.deploying]:
        job = state.jobs[deployment.job].job
        if job is None or job.version != deployment.version:
            state.store_deployment(replace(deployment, status="cancelled"))
        else:
            Watcher(state, job, deployment).check()


def is_late(status: DeploymentStatus, rollout: Rollout, now_s: int) -> bool:
    """Whether a group has missed its progress deadline, which does not run during a pause."""
    needed = rollout.canaries if rollout.canarying else rollout.wanted
    at_s = rollout.deadline_at_s
    return status == "running" and at_s is not None and now_s >= at_s and needed > rollout.healthy


def promotes_itself(policy: Update, rollout: Rollout, healthy_canaries: int) -> bool:
    return policy.auto_promote and healthy_canaries >= rollout.canaries


class Watcher:
    """Of one deployment, for one check or one command. `store` saves what it has changed."""

    def __init__(self, state: State, job: Job, deployment: Deployment) -> None:
        self.state, self.job, self.deployment = state, job, deployment
        self.job_state = state.jobs[job.id]
        self.allocs = self.job_state.allocs
        self.rollouts = dict(deployment.groups)
        self.policies = {group.name: group.update for group in job.groups}

    def store(self, status: DeploymentStatus) -> None:
        self.state.store_deployment(replace(self.deployment, groups=self.rollouts, status=status))

    def check(self) -> None:
        status, now_s = self.deployment.status, self.state.now_s
        self.rollouts = {name: self._recounted(name, it) for name, it in self.rollouts.items()}
        rollouts = self.rollouts.items()
        doomed = [name for name, it in rollouts if it.unhealthy and self._is_doomed(name)]
        late = [name for name, it in rollouts if is_late(status, it, now_s)]
        canarying = [name for name, it in rollouts if it.canarying]
        if doomed or late:
            self.fail(doomed or late)
        elif status == "running" and canarying and all(map(self._is_ready, canarying)):
            self.promote()
        elif status == "running" and not canarying and self._is_complete():
            self.store("successful")
            self.state.journal.assign(self.job_state, "stable", self.job)
            self.state.enqueue([self.job.id])
        else:
            self.store(status)

    def fail(self, groups: list[str]) -> None:
        """`groups` are those that are to blame."""
        self.store("failed")
        if any(self.policies[name].auto_revert for name in groups):
            self.revert()
        self.state.enqueue([self.job.id])

    def revert(self) -> None:
        """Submit the last version that deployed well again, unless this one is no different."""
        state, stable = self.state, self.job_state.stable
        if stable is not None and stable.spec != self.job.spec:
            state.commits += 1
            state.store_version(stable)

    def promote(self) -> None:
        for name, rollout in self.rollouts.items():
            self.rollouts[name] = replace(rollout, promoted=True)
            for alloc in self.allocs.select(self._members(name)):
                self.state.write(replace(alloc, canary=False))
        self.proceed(self.deployment.status)

    def proceed(self, status: DeploymentStatus) -> None:
        """After a promotion or a pause: deadlines start again, and the job is evaluated."""
        self.rollouts = {name: self._extended(name, it) for name, it in self.rollouts.items()}
        self.store(status)
        self.state.enqueue([self.job.id])

    def _members(self, name: str) -> Rows:
        return self.allocs.deployment[self.deployment.id] & self.allocs.group[name]

    def _recounted(self, name: str, old: Rollout) -> Rollout:
        """The deadline starts at the first placement, and again whenever one turns healthy."""
        members = self._members(name)
        healthy = (members & self.allocs.healthy[True]).bit_count()
        unhealthy = (members & self.allocs.healthy[False]).bit_count()
        new = replace(old, placed=members.bit_count(), healthy=healthy, unhealthy=unhealthy)
        return self._extended(name, new) if old.placed == 0 or healthy > old.healthy else new

    def _extended(self, name: str, rollout: Rollout) -> Rollout:
        seconds = self.policies[name].progress_deadline_s if rollout.placed else 0
        return replace(rollout, deadline_at_s=self.state.now_s + seconds) if seconds else rollout

    def _is_doomed(self, name: str) -> bool:
        """Of a group with an unhealthy member: whether there is nothing left to wait for."""
        if self.policies[name].progress_deadline_s == 0:
            return True
        return self.state.release.deployments_fail_early and not all(
            within_budget(alloc.ask.reschedule, alloc.attempts, self.state.now_s)
            for alloc in self.allocs.select(self._members(name) & self.allocs.healthy[False])
        )

    def _is_ready(self, name: str) -> bool:
        allocs = self.allocs
        canaries = self._members(name) & allocs.canary[True] & allocs.healthy[True] & allocs.live
        return promotes_itself(self.policies[name], self.rollouts[name], canaries.bit_count())

    def _is_complete(self) -> bool:
        outdated = self.allocs.live & ~self.allocs.version[self.job.version]
        return (
            self.job.id not in self.state.queue
            and all(it.wanted <= it.healthy for it in self.rollouts.values())
            and (self.job.per_node or not outdated)
        )
