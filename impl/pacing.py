"""What a deployment allows an evaluation to do, and what the evaluation adds to the deployment."""

from allocheck.impl.alloc_table import Rows
from allocheck.impl.evaluation import Evaluation
from allocheck.impl.predicates import reaches
from allocheck.impl.task_group import TaskGroup, is_too_old
from allocheck.spec.model import Alloc, Deployment, Job, Rollout, replace


class Pace:
    """How fast one group may move to the job's version.

    Making it updates in place all of `outdated` that can be, which no deployment holds up. Make it
    after the stops and before any placement. `new` is how many other placements the group needs.
    """

    def __init__(self, run: Evaluation, ask: TaskGroup, outdated: list[Alloc], new: int) -> None:
        job, group, policy = ask.job, ask.group, ask.group.update
        self.run, self.ask = run, ask
        self.rows = run.allocs.group[group.name]
        self.current = self.rows & run.allocs.version[job.version]  # before any update
        in_order = sorted(outdated, key=lambda alloc: (alloc.index, alloc.node))
        self.destructive = [alloc for alloc in in_order if not run.update_in_place(ask, alloc)]

        self.deployment = deployment = run.job_state.current_deployment
        self.halted = deployment is not None and deployment.status != "running"
        self.rolling = bool(policy.max_parallel and group.count) and (
            job.type == "service" or (job.type == "system" and may_deploy_system(run, job))
        )
        rollout = deployment.groups.get(group.name) if deployment else None
        self.canaries = self._canaries_wanted(rollout) if self.rolling else 0
        self.canarying = bool(self.canaries) and not (rollout and rollout.promoted)
        # A version deploys when it first has something to place or update.
        has_run = self.current or run.job_state.stable is job
        if rollout is None and (outdated or (new and not has_run)):
            rollout = Rollout(len(outdated) + new)
        self.rollout = rollout if self.rolling else None

    def _canaries_wanted(self, rollout: Rollout | None) -> int:
        """They are counted once, and only a destructive change needs any."""
        policy = self.ask.group.update
        if rollout and (rollout.promoted or rollout.canaries):
            return rollout.canaries
        if self.ask.job.type == "system":  # a percentage, rounded up
            return min((policy.canary * len(self.destructive) + 99) // 100, policy.max_parallel)
        return policy.canary if self.destructive else 0

    def canaries_short(self, present: Rows) -> int:
        return 0 if self.halted else max(0, self.canaries - present.bit_count())

    def budget(self) -> int:
        """How many allocations may be replaced now. An unhealthy member stops the rollout."""
        if not self.rolling:
            return len(self.destructive)
        unproven = self.unproven()
        if unproven & self.run.allocs.healthy[False]:
            return 0
        return max(0, self.ask.group.update.max_parallel - unproven.bit_count())

    def unproven(self) -> Rows:
        """The deployment's members that have not turned out healthy."""
        allocs = self.run.allocs
        members = allocs.deployment[self.deployment.id] & self.rows if self.deployment else 0
        present = allocs.desired["run"] & (allocs.holding | allocs.client["failed"])
        return members & present & ~allocs.healthy[True]


def may_deploy_system(run: Evaluation, job: Job) -> bool:
    nodes = (host.node for host in run.state.nodes.values())
    return run.state.release.system_deployments and (
        run.job_state.current_deployment is not None
        or not any(is_too_old(it) and it.takes_work and reaches(job, it) for it in nodes)
    )


def update_deployment(run: Evaluation, job: Job, paces: list[Pace]) -> None:
    """Begin or extend the job's deployment, and make members of what was placed or updated."""
    state, deployment = run.state, run.job_state.current_deployment
    if deployment is None or deployment.active:
        rollouts = dict(deployment.groups) if deployment else {}
        for pace in paces:
            if rollout := pace.rollout:
                name = pace.ask.group.name
                wanted = run.job_state.live_count(name) if job.per_node else rollout.wanted
                rollouts[name] = replace(rollout, wanted=wanted, canaries=pace.canaries)
        if rollouts:
            deployment = deployment or Deployment(f"{job.id}#{run.commit}", job.id, job.version, {})
            state.store_deployment(replace(deployment, groups=rollouts))
    joined = deployment.id if deployment and deployment.active else None
    for alloc in map(state.allocs.__getitem__, run.fresh):
        if alloc.deployment != joined and alloc.job.version == job.version:
            canary = alloc.canary and alloc.placed_in == run.commit
            state.write(replace(alloc, deployment=joined, healthy=None, canary=canary))
