"""Which changes of a job its allocations can take without restarting."""

from allocheck.spec.cluster import Alloc
from allocheck.spec.jobs import Group


def is_destructive(alloc: Alloc, group: Group) -> bool:
    """Counts, priority, constraints, policies and `ignore_collision` change in place."""
    return _restarts_for(alloc.ask) != _restarts_for(group)


def _restarts_for(group: Group) -> object:
    tasks = {
        task.name: (task.driver, task.config, task.cpu_mhz, task.cores, task.memory_mb)
        for task in group.tasks
    }
    ports = sorted(group.ports, key=lambda port: not port.static)
    return tasks, group.disk_mb, [(port.label, port.static, port.network) for port in ports]
