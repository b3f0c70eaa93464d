"""What a deployment allows an evaluation to do, and what the evaluation adds to it."""

from allocheck.impl.evaluation import Evaluation
from allocheck.spec.model import Deployment, Group, Job, Rollout, replace


class Pace:
    """Of one group. Make it after the stops, and before any placement."""

    def __init__(self, run: Evaluation, job: Job, group: Group, replacing: int) -> None:
        deployment, policy = run.family.governing, group.update
        self.rollout = rollout = deployment.groups.get(group.name) if deployment else None
        self.halted = deployment is not None and deployment.status != "running"
        self.rolling = bool(policy.max_parallel and group.count) and (
            job.type == "service" or (job.type == "system" and run.state.release.system_deployments)
        )
        if not self.rolling:
            self.canaries = 0
        elif rollout and (rollout.promoted or rollout.canaries):
            self.canaries = rollout.canaries
        elif job.type == "system":
            self.canaries = min((policy.canary * replacing + 99) // 100, policy.max_parallel)
        else:
            self.canaries = replacing and policy.canary
        self.canarying = bool(self.canaries) and not (rollout and rollout.promoted)
        self.replacing = replacing
        self.budget = policy.max_parallel if self.rolling else replacing
        for alloc in run.family.allocs.values() if deployment and self.rolling else ():
            counts = alloc.desired == "run" and (alloc.holds or alloc.client == "failed")
            if (
                counts
                and deployment
                and (alloc.deployment, alloc.group) == (deployment.id, group.name)
            ):
                self.budget -= policy.max_parallel if alloc.healthy is False else not alloc.healthy
        self.has_run = self.rolling and any(
            each.job.version == job.version
            and each.group == group.name
            and each.id not in run.fresh
            for each in run.family.allocs.values()
        )
        self.has_run = self.has_run or run.family.stable is job
        self.in_place = self.new = 0

    def canaries_short(self, present: int) -> int:
        return max(0, self.canaries - present) if not self.halted else 0


def enrol(run: Evaluation, job: Job, paces: dict[str, Pace]) -> None:
    state, deployment = run.state, run.family.governing
    if deployment is None or deployment.active:
        rollouts = dict(deployment.groups) if deployment else {}
        for name, pace in paces.items():
            updating = pace.replacing + pace.in_place
            if pace.rolling and (pace.rollout or updating or (pace.new and not pace.has_run)):
                rollout = pace.rollout or Rollout(updating + pace.new)
                live = sum(count for (scope, _), count in run.family.live.items() if scope == name)
                wanted = live if job.per_node else rollout.wanted
                rollouts[name] = replace(rollout, wanted=wanted, canaries=pace.canaries)
        if rollouts:
            deployment = deployment or Deployment(f"{job.id}#{run.commit}", job.id, job.version, {})
            state.store_deployment(replace(deployment, groups=rollouts))
    joined = deployment.id if deployment and deployment.active else None
    for alloc in map(state.allocs.__getitem__, run.fresh):
        if alloc.deployment != joined and alloc.job.version == job.version:
            canary = alloc.canary and alloc.placed_in == run.commit
            state.write(replace(alloc, deployment=joined, healthy=None, canary=canary))
