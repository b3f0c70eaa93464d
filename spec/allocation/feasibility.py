"""Feasibility: whether a node suits a group at all, whatever else runs there.

Some work can only run on some machines. A node is feasible if it is in the job's pool and one of
its datacenters, has the tasks' drivers, the host networks and the devices, and meets every
constraint of the job, the group and the tasks.

>>> from allocheck.spec.reference.examples import job
>>> on_ssd = job("db", constraints=(Constraint("${meta.disk}", "=", "ssd"),)).job
>>> unsuitable(on_ssd, on_ssd.groups[0], NodeSpec("n1", meta={"disk": "ssd"})) is None
True
>>> unsuitable(on_ssd, on_ssd.groups[0], NodeSpec("n2"))
('=', '${meta.disk} is not set: not = "ssd"')

Feasibility is asked only when an allocation is placed or updated. If its node's meta changes later,
the allocation stays. (A system job does check pool and datacenter at each evaluation.)
"""

import re

from allocheck.spec.allocation.devices import unmet_ask
from allocheck.spec.allocation.operators import holds
from allocheck.spec.model import Constraint, Group, JobSpec, NodeSpec


def resolve(side: str, node: NodeSpec) -> str | None:
    """The value of one side of a constraint, or None if the node lacks that property."""
    if not side.startswith("${"):
        return side
    scope, _, key = side[2:].removesuffix("}").partition(".")
    if scope == "meta":
        return node.meta.get(key)
    if scope == "attr":
        has_driver = key.startswith("driver.") and key.removeprefix("driver.") in node.drivers
        return "1" if has_driver else node.attributes.get(key)
    return {
        "${node.unique.id}": node.id or node.name,
        "${node.unique.name}": node.name,
        "${node.datacenter}": node.datacenter,
        "${node.class}": node.node_class,
        "${node.pool}": node.pool,
    }.get(side)


def constraints_of(job: JobSpec, group: Group) -> tuple[Constraint, ...]:
    of_tasks = (constraint for task in group.tasks for constraint in task.constraints)
    return (*job.constraints, *group.constraints, *of_tasks)


def in_datacenters(job: JobSpec, node: NodeSpec) -> bool:
    return node.datacenter in job.datacenters or any(
        re.fullmatch(".*".join(map(re.escape, pattern.split("*"))), node.datacenter, re.DOTALL)
        for pattern in job.datacenters
        if "*" in pattern
    )


def covers(job: JobSpec, node: NodeSpec) -> bool:
    """Whether the node is among those that the job looks at."""
    return job.pool in ("all", node.pool) and in_datacenters(job, node)


def unsuitable(job: JobSpec, group: Group, node: NodeSpec) -> tuple[str, str] | None:
    """Why the node does not suit the group, as a keyword and a phrase; None if it does."""
    if job.pool not in ("all", node.pool):
        return "pool", f"it is in pool {node.pool}, not {job.pool}"
    if not in_datacenters(job, node):
        return "datacenter", f"it is in {node.datacenter}, not {' or '.join(job.datacenters)}"
    for task in group.tasks:
        if task.driver not in node.drivers:
            return "driver", f"it lacks the {task.driver} driver"
    for port in group.ports:
        if all(network.name != port.network for network in node.networks):
            return "network", f"it lacks the host network {port.network}"
    if ask := unmet_ask(node, group):
        return "device", f"it has too few healthy devices that match {ask.name}"
    for each in constraints_of(job, group):
        left = resolve(each.attribute, node)
        if not holds(each.operator, left, resolve(each.value, node)):
            found = "not set" if left is None else f'"{left}"'
            return each.operator, f'{each.attribute} is {found}: not {each.operator} "{each.value}"'
    return None
