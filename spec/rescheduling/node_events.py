"""What each change of a node does.

When a node joins, falls silent, comes back, becomes eligible or changes its description, the
scheduler evaluates the service and batch jobs that have something there, and the system jobs that
cover it. If the node may now take more, the blocked jobs wake too. Nothing is ever moved just
because a better node has appeared, and making a node ineligible evaluates nothing at all:

>>> from allocheck.spec.reference.examples import ev, job, node, play
>>> cluster = play(node("n1"), job("web"), job("logs", type="system"))
>>> sorted(effect(cluster, ev.NodeDown("n1")).evaluates)
['logs', 'web']
>>> sorted(effect(cluster, node("n2")).evaluates)
['logs']
>>> sorted(effect(cluster, ev.SetEligible("n1", False)).evaluates)
[]
"""

from allocheck.spec.allocation.feasibility import covers
from allocheck.spec.model import (
    Cluster,
    Draining,
    Effect,
    Node,
    NodeSpec,
    replace,
    with_allocs,
    with_node,
)
from allocheck.spec.model import events as ev
from allocheck.spec.rescheduling.disconnects import status_when_silent


def why_no_op(cluster: Cluster, event: ev.NodeEvent) -> str | None:
    if isinstance(event, ev.AddNode):
        return "the node exists" if event.node.name in cluster.nodes else None
    node = cluster.nodes.get(event.node)
    if node is None:
        return f"there is no node {event.node}"
    if node.collected and not isinstance(event, ev.NodeUp):
        return "the server has forgotten it"
    match event:
        case ev.NodeDown():
            already = node.status in ("down", status_when_silent(cluster, node.name))
        case ev.NodeUp():
            already = node.status == "ready"
        case ev.SetEligible():
            if node.drain:
                return "it is draining"
            already = node.eligible == event.eligible
        case ev.SetMeta() | ev.UpdateNode():
            changed = ev.registered_again(node, event)
            if changed.memory_mb < node.memory_mb:
                return "a node's memory may only grow"
            if node.status == "disconnected":
                return "it is disconnected"
            already = changed == node
        case ev.Drain():
            already = node.drain is not None and event.deadline_s is None
        case ev.CancelDrain():
            already = node.drain is None
    return "it is so already" if already else None


def effect(cluster: Cluster, event: ev.NodeEvent) -> Effect:
    if isinstance(event, ev.AddNode):
        return _offering(cluster, Node(**vars(event.node)))
    node = cluster.nodes[event.node]
    match event:
        case ev.NodeDown():
            silent = replace(node, status=status_when_silent(cluster, node.name))
            # A system job may have left an allocation behind on a node that it no longer covers.
            held = [alloc for alloc in cluster.allocs_on(node.name) if alloc.holds]
            systems = {alloc.job.id for alloc in held if alloc.job.type == "system"}
            return Effect(with_node(cluster, silent), systems | _jobs_concerned(cluster, node))
        case ev.NodeUp() if node.collected:  # it registers afresh
            return _offering(cluster, replace(node, status="ready", eligible=True, collected=False))
        case ev.NodeUp():
            back = [
                replace(alloc, client="running", failed_at_s=None, follow_up_at_s=None)
                for alloc in cluster.allocs_on(node.name)
                if alloc.client == "unknown" and alloc.holds
            ]
            return _offering(with_allocs(cluster, back), replace(node, status="ready"))
        case ev.SetEligible():
            node = replace(node, eligible=event.eligible)
            return _offering(cluster, node) if node.eligible else Effect(with_node(cluster, node))
        case ev.UpdateNode() if ev.new_values(event).keys() <= {"memory_mb", "csi_plugins"}:
            # It may have more to offer, but its description is as before.
            return Effect(with_node(cluster, ev.registered_again(node, event)), frees={node.name})
        case ev.SetMeta() | ev.UpdateNode():
            return _offering(cluster, ev.registered_again(node, event))
        case ev.Drain():  # the drainer does the rest: see drains.py
            at_s = None if event.deadline_s is None else cluster.now_s + event.deadline_s
            drain = Draining(at_s, event.ignore_system)
            return Effect(with_node(cluster, replace(node, eligible=False, drain=drain)))
        case ev.CancelDrain():
            return _offering(cluster, replace(node, eligible=True, drain=None))


def _offering(cluster: Cluster, node: Node) -> Effect:
    """The node has changed in a way that may let more run there."""
    return Effect(with_node(cluster, node), _jobs_concerned(cluster, node), frees={node.name})


def _jobs_concerned(cluster: Cluster, node: NodeSpec) -> set[str]:
    """A sysbatch job is not among them, even when its node goes down. That is on purpose: see the
    comment in `createNodeEvals`, in Nomad's node_endpoint.go."""
    present = {
        alloc.job.id
        for alloc in cluster.allocs_on(node.name)
        if alloc.holds and not alloc.job.per_node
    }
    return present | {
        job.id
        for job in cluster.jobs.values()
        if job.type == "system" and not job.stopped and covers(job, node)
    }
