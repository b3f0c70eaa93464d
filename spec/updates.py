"""Which changes of a job its allocations can take without restarting."""

from dataclasses import replace

from allocheck.spec.cluster import Alloc
from allocheck.spec.jobs import Group, Job


def is_destructive(alloc: Alloc, group: Group) -> bool:
    """Counts, priority, constraints, policies, lifecycles and port sharing change in place."""
    return _restarts_for(alloc.ask) != _restarts_for(group)


def updated_in_place(alloc: Alloc, job: Job) -> Alloc:
    """It keeps its grant, which is charged by the new version's lifecycles."""
    alloc = replace(alloc, job=job)
    lifecycles = {task.name: task.lifecycle for task in alloc.ask.tasks}
    tasks = tuple(replace(task, lifecycle=lifecycles[task.name]) for task in alloc.grant.tasks)
    return replace(alloc, grant=replace(alloc.grant, tasks=tasks))


def _restarts_for(group: Group) -> object:
    tasks = {
        task.name: (task.driver, task.config, task.cpu_mhz, task.cores, task.memory_mb)
        for task in group.tasks
    }
    ports = sorted(group.ports, key=lambda port: not port.static)
    return tasks, group.disk_mb, [(port.label, port.static, port.network) for port in ports]
