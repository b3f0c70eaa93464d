"""Cause tags: a word for what made a situation less than plain. They tell findings apart, and
never decide whether a rule is broken."""

from allocheck.checks.rules.base import Breach
from allocheck.checks.rules.missing import Opening
from allocheck.checks.rules.step import Step
from allocheck.spec.cluster import Alloc, Cluster
from allocheck.spec.devices import asks_of
from allocheck.spec.distinct import OFF, limits
from allocheck.spec.events import JobChange, StopJob
from allocheck.spec.jobs import Group, split_id
from allocheck.spec.nodes import Node
from allocheck.spec.resources import cores_of

# Under these a node may be passed over whatever its room, and whatever the kind of job.
_GENERAL = frozenset({
    "port-held-twice", "core-held-twice", "network-of-another-group", "network-not-everywhere",
    "several-addresses", "other-namespace",
    "distinct-property", "devices-differ", "distinct-hosts-off",
    "room-from-another-job", "room-from-an-update",
})  # fmt: skip


def refusal(expected: str, observed: str, tag: str) -> Breach:
    return Breach(expected, observed, (tag,), "progress.placed" if tag in _GENERAL else None)


def unwoken_by(step: Step, job_id: str) -> str | None:
    """Where room appeared with no word from any node or client."""
    events = step.events
    if job_id in step.evaluated and not step.is_burst:
        return None
    if any(isinstance(each, StopJob) for each in events):
        return "room-from-another-job"
    return "room-from-an-update" if all(isinstance(it, JobChange) for it in events) else None


def sets_timer(step: Step, job_id: str) -> bool:
    """Whether the step's plan also carried an ended allocation, to note its timer."""
    return any(
        new.job.id == job_id and new.follow_up_at_s and not old.follow_up_at_s
        for old, new in step.changed
    )


def group_history(cluster: Cluster, job_id: str, group: str) -> str | None:
    """What a group has been through that takes its own path in a reconciler."""
    allocs = [alloc for alloc in cluster.allocs_of(job_id) if alloc.group == group]
    if any(alloc.was_unknown for alloc in allocs):
        return "disconnect"
    rollouts = (it.groups.get(group) for it in cluster.deployments.values() if it.job == job_id)
    if any(rollout and rollout.canaries for rollout in rollouts):
        return "canaries"
    return None


def odd_accounting(node: Node, group: Group, holders: list[Alloc]) -> str | None:
    """What makes a node's sums less than plain."""
    tasks = [*group.tasks, *(task for each in holders for task in each.ask.tasks)]
    if any(task.lifecycle != "main" for task in tasks):
        return "lifecycle"
    return "reserved-cpu" if node.reserved.cores or node.reserved.cpu_mhz else None


def why_unwoken(step: Step, job_id: str, group: str) -> str | None:
    """What a group has been through that may have cost it an evaluation."""
    was = step.before.deployment_of(job_id)
    now = step.after.deployments.get(was.id) if was and was.active else None
    if now and now.status == "successful":
        return "deployment-ended"
    allocs = (it for it in step.after.allocs_of(job_id) if it.group == group)
    return "disconnect" if any(it.was_unknown and it.client == "failed" for it in allocs) else None


def complication(cluster: Cluster, opening: Opening) -> str:
    """The first thing that makes this placement less than plain."""
    job, group, holders = opening.job, opening.slot.group, opening.holders
    ports = [(p.address, p.number) for each in holders for p in each.grant.ports]
    cores = [core for each in holders for core in cores_of(each)]
    if len(set(ports)) < len(ports):
        return "port-held-twice"
    if len(set(cores)) < len(cores):
        return "core-held-twice"
    nodes = cluster.nodes.values()
    used = {port.network for port in group.ports}
    others = {port.network for each in job.groups for port in each.ports} - used
    if any(_lacks(node, name) for node in nodes for name in others if not used):
        return "network-of-another-group"
    if any(_lacks(node, name) for node in nodes for name in used):
        return "network-not-everywhere"
    if len({each.address for each in opening.node.networks if each.name in used}) > 1:
        return "several-addresses"
    operators = {limit.operator for limit in limits(job, group)}
    name = split_id(job.id)[1]
    if "distinct_hosts" in operators and any(
        each.job.id != job.id and split_id(each.job.id)[1] == name for each in holders
    ):
        return "other-namespace"
    if "distinct_property" in operators:
        return "distinct-property"
    if asks_of(group) and len({node.devices for node in nodes if node.devices}) > 1:
        return "devices-differ"
    hosts = [
        each for each in job.constraints + group.constraints if each.operator == "distinct_hosts"
    ]
    if any(each.value in OFF for each in hosts) and any(it.job.id == job.id for it in holders):
        return "distinct-hosts-off"
    return "plain"


def _lacks(node: Node, network: str) -> bool:
    return all(each.name != network for each in node.networks)
