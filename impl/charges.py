"""How much cpu and memory an allocation's tasks cost their node, given their lifecycles."""

from functools import lru_cache

from allocheck.spec.model import Task, TaskGrant

TaskGrants = tuple[TaskGrant, ...]
# The phases that a task runs in, as bits: 1 before the main tasks, 2 beside them, 4 after them.
_PHASES = {"main": 2, "prestart": 1, "prestart-sidecar": 3, "poststart": 2, "poststop": 4}


def charge(tasks: TaskGrants) -> tuple[int, int]:
    """MHz and MB. Whole cores are held throughout; the rest costs what its busiest phase does."""
    if len(tasks) == 1:
        return tasks[0].cpu_mhz, tasks[0].memory_mb
    pinned_mhz, cpu, memory = 0, [0, 0, 0], [0, 0, 0]
    for task in tasks:
        shared_mhz = 0 if task.cores else task.cpu_mhz
        pinned_mhz += task.cpu_mhz - shared_mhz
        phases = _PHASES[task.lifecycle]
        for phase in (0, 1, 2):
            if phases >> phase & 1:
                cpu[phase] += shared_mhz
                memory[phase] += task.memory_mb
    return pinned_mhz + max(cpu), max(memory)


@lru_cache(maxsize=4096)
def unpinned(tasks: tuple[Task, ...]) -> TaskGrants | None:
    """The grant of tasks that get the same on every node: those with no cores or devices."""
    if any(task.cores or task.devices for task in tasks):
        return None
    return tuple(TaskGrant(it.name, it.cpu_mhz, it.memory_mb, (), it.lifecycle) for it in tasks)
