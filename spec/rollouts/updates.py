"""Updates: which changes an allocation can take without restarting.

Restarting costs something, so a change that the running tasks need not notice is made **in place**:
the allocation takes the new version, and keeps its ID, node, ports, cores and devices. All such
updates happen at once. A change to a task's driver, config or resources (even `memory_max_mb`), to
the set of tasks, or to the group's ports, volumes or disk (even `sticky`) is **destructive**: the
allocation is stopped, and another is placed.

>>> from allocheck.spec.reference.examples import ev, job, listing, node, play
>>> cluster = play(node("n1"), job("web"))
>>> print(listing(play(ev.UpdateJob("web", priority=70), start=cluster)))
web.app[0]@n1 run pending
>>> print(listing(play(ev.UpdateTask("web", "app", memory_mb=200), start=cluster)))
web.app[0]@n1 stop pending
web.app[0]@n1 run pending

An update also turns destructive when the allocation's node does not suit the new version, as with a
new constraint. In a service or batch job, the old allocation is stopped only if the new one finds a
node. In a system or sysbatch job, it is stopped regardless.
"""

from allocheck.spec.allocation.resources import charge, exclusive_ports, left_over, reserved_ports
from allocheck.spec.model import Alloc, Group, Job, Node, replace


def is_destructive(alloc: Alloc, group: Group) -> bool:
    """Counts, priority, constraints, preferences, policies and lifecycles change in place."""
    return needs_restart(alloc.ask, group)


def needs_restart(old: Group, new: Group) -> bool:
    return _restarts_for(old) != _restarts_for(new)


def updated_in_place(alloc: Alloc, job: Job) -> Alloc:
    """It keeps its grant, which is charged by the new version's lifecycles."""
    alloc = replace(alloc, job=job)
    lifecycles = {task.name: task.lifecycle for task in alloc.ask.tasks}
    tasks = tuple(replace(task, lifecycle=lifecycles[task.name]) for task in alloc.grant.tasks)
    return replace(alloc, grant=replace(alloc.grant, tasks=tasks))


def still_fits(old: Alloc, new: Alloc, node: Node, neighbours: list[Alloc]) -> bool:
    """Whether its grant is good under the new version: the charge may rise, and a port that it
    shared may have to be its own."""
    if charge(new.grant) == charge(old.grant):
        node = replace(node, workloads={})  # which may be over budget, by their own right
    taken = reserved_ports(node)
    taken.update((port.address, port.number) for each in neighbours for port in each.grant.ports)
    claimed = [port for port in exclusive_ports(new) if port not in exclusive_ports(old)]
    own = [(port.address, port.number) for port in new.grant.ports]
    return min(left_over(node, [each.grant for each in (new, *neighbours)])) >= 0 and all(
        port not in taken and own.count(port) == 1 for port in claimed
    )


def _restarts_for(group: Group) -> object:
    """All of a group that cannot change in place."""
    tasks = {
        t.name: (t.driver, t.config, t.cpu_mhz, t.cores, t.memory_mb, t.memory_max_mb, t.devices)
        for t in group.tasks
    }
    ports = sorted(group.ports, key=lambda port: not port.static)
    return (
        tasks,
        group.disk_mb,
        group.sticky,
        group.volumes,
        [(port.label, port.static, port.network) for port in ports],
    )
