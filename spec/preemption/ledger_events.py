"""What the events of elastic workloads do.

Each changes one workload's reservation. None gets a job evaluated, but one that gives something
back wakes the blocked jobs, since allocations draw on the same budget.

>>> from allocheck.spec.reference.examples import ev, job, listing, node, play
>>> cluster = play(node("n1"), ev.AddWorkload("n1", "vm", size=1000, most=1000), job("web"))
>>> set(cluster.blocked)
{'web'}
>>> print(listing(play(ev.Request("n1", "vm", 900), start=cluster)))
web.app[0]@n1 run pending
"""

from allocheck.spec.model import Cluster, Effect, Workload, replace, with_node
from allocheck.spec.model import events as ev
from allocheck.spec.preemption.elastic import account_of, after_request, arriving, migrating


def why_no_op(cluster: Cluster, event: ev.LedgerEvent) -> str | None:
    if event.node not in cluster.nodes:
        return f"there is no node {event.node}"
    workload = cluster.nodes[event.node].workloads.get(event.workload)
    if isinstance(event, ev.AddWorkload):
        return "the workload exists" if workload else None
    if workload is None:
        return f"there is no workload {event.workload}"
    if workload.migrating and not isinstance(event, ev.RemoveWorkload):
        return "it is migrating"
    if isinstance(event, ev.Request) and not workload.least <= event.amount <= workload.most:
        return f"it may ask for {workload.least} to {workload.most}"
    return None


def effect(cluster: Cluster, event: ev.LedgerEvent) -> Effect:
    node = cluster.nodes[event.node]
    old, new = node.workloads.get(event.workload), workload_after(cluster, event)
    workloads = {name: it for name, it in {**node.workloads, event.workload: new}.items() if it}
    has_shrunk = old is not None and (new.reserved if new else 0) < old.reserved
    after = with_node(cluster, replace(node, workloads=workloads))
    return Effect(after, frees={node.name} if has_shrunk else set())


def workload_after(cluster: Cluster, event: ev.LedgerEvent) -> Workload | None:
    """The event's workload afterwards; None if the node then has no such workload."""
    node = cluster.nodes[event.node]
    match event:
        case ev.AddWorkload():
            account, workload = account_of(cluster, node, event.resource), arriving(event)
            fits = account.reserved + workload.reserved <= account.budget
            return workload if (fits or event.running) and not event.trial else None
        case ev.Request():
            workload = node.workloads[event.workload]
            return after_request(workload, account_of(cluster, node, workload.resource), event)
        case ev.StartMigration():
            return migrating(node.workloads[event.workload])
        case ev.RemoveWorkload():
            return None
