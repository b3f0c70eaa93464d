"""Cause tags: a word for what made a situation less than plain. They tell findings apart, and
never decide whether a rule is broken."""

from allocheck.spec.cluster import Cluster
from allocheck.spec.devices import asks_of, instances_of
from allocheck.spec.distinct import limits
from allocheck.spec.events import JobChange, StopJob
from allocheck.spec.jobs import split_id
from allocheck.spec.nodes import Node
from allocheck.spec.resources import cores_of
from allocheck.spec.rules.base import Step
from allocheck.spec.rules.missing import Opening


def unwoken_by(step: Step, job_id: str) -> str | None:
    """Where room appeared with no word from any node or client."""
    if not isinstance(step.event, JobChange | StopJob) or job_id in step.evaluated:
        return None
    return "room-from-another-job" if isinstance(step.event, StopJob) else "room-from-an-update"


def group_history(cluster: Cluster, job_id: str, group: str) -> str | None:
    """What a group has been through that takes its own path in a reconciler."""
    allocs = [alloc for alloc in cluster.allocs_of(job_id) if alloc.group == group]
    if any(alloc.was_unknown for alloc in allocs):
        return "disconnect"
    rollouts = (it.groups.get(group) for it in cluster.deployments.values() if it.job == job_id)
    if any(rollout and rollout.canaries for rollout in rollouts):
        return "canaries"
    return None


def complication(cluster: Cluster, opening: Opening) -> str:
    """The first thing that makes this placement less than plain."""
    job, group, holders = opening.job, opening.slot.group, opening.holders
    ports = [(p.address, p.number) for each in holders for p in each.grant.ports]
    cores = [core for each in holders for core in cores_of(each)]
    instances = [instance for each in holders for instance in instances_of(each)]
    if len(set(ports)) < len(ports):
        return "port-held-twice"
    if len(set(cores)) < len(cores):
        return "core-held-twice"
    if len(set(instances)) < len(instances):
        return "device-held-twice"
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
    return "plain"


def _lacks(node: Node, network: str) -> bool:
    return all(each.name != network for each in node.networks)
