"""Elastic reservations: workloads that grow and shrink on a node, beside its allocations.

Nomad has none. The model is the scheduler plugin of neondatabase/autoscaling, where a virtual
machine asks for more memory or cpu while it runs. Each resource of a node has a ledger. A request
is granted as far as there is room, in multiples of its `factor`, and what is refused is noted as
**pressure**, which tells an autoscaler that something should move.

Of a budget of 10, 7 are reserved, 4 of them by this workload. It asks for 8, in steps of 2:

>>> granted_level(budget=10, node_reserved=7, held=4, wanted=8, factor=2, forced_minimum=0)
6
"""

from collections.abc import Iterable

from allocheck.spec.allocation.resources import capacity, usage
from allocheck.spec.model import Account, Cluster, Node, Resource, Workload, replace
from allocheck.spec.model import events as ev


def granted_level(
    budget: int, node_reserved: int, held: int, wanted: int, factor: int, forced_minimum: int
) -> int:
    """What a workload that holds `held` ends up with. The forced minimum is a level, not an
    increment: the last permit that it was given, which stands even over budget."""
    if wanted <= held:
        return wanted
    room = max(0, budget - node_reserved) // factor * factor
    forced = max(0, forced_minimum - held)
    return held + min(wanted - held, max(room, forced))


def arriving(event: ev.AddWorkload) -> Workload:
    """One found already running may have been promised its most, so that is set aside."""
    reserved = event.most if event.running else event.size
    return Workload(event.resource, event.least, event.most, reserved, reserved - event.size)


def after_request(workload: Workload, account: Account, event: ev.Request) -> Workload:
    if event.starting_migration:
        level = min(event.amount, workload.reserved)
    else:
        state = account.budget, account.reserved, workload.reserved
        level = granted_level(*state, event.amount, event.factor, event.forced_minimum)
    return replace(workload, reserved=level, buffer=0, pressure=event.amount - level)


def migrating(workload: Workload) -> Workload:
    reserved = workload.reserved - workload.buffer
    return replace(workload, reserved=reserved, buffer=0, pressure=0, migrating=True)


def total(budget: int, allocated: int, workloads: Iterable[Workload]) -> Account:
    reserved, buffer, pressure, accounted_for = allocated, 0, 0, 0
    for each in workloads:
        reserved += each.reserved
        buffer += each.buffer
        pressure += each.pressure
        accounted_for += each.reserved if each.migrating else 0
    return Account(budget, reserved, buffer, pressure, accounted_for)


def account_of(cluster: Cluster, node: Node, resource: Resource) -> Account:
    """Allocations draw on the same budget, for as long as they hold their grants."""
    allocated = usage(alloc.grant for alloc in cluster.allocs_on(node.name) if alloc.holds)
    workloads = (each for each in node.workloads.values() if each.resource == resource)
    return total(getattr(capacity(node), resource), getattr(allocated, resource), workloads)


def accounts(cluster: Cluster) -> dict[str, Account]:
    return {
        f"{node.name}/{resource}": account_of(cluster, node, resource)
        for node in cluster.nodes.values()
        for resource in {each.resource for each in node.workloads.values()}
    }
