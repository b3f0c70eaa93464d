"""What a grant costs its node."""

from collections.abc import Iterable
from functools import lru_cache

from allocheck.spec.cluster import TaskGrant
from allocheck.spec.jobs import Task

# The phases that a task runs in, as bits: 1 before the main tasks, 2 beside them, 4 after them.
_PHASES = {"main": 2, "prestart": 1, "prestart-sidecar": 3, "poststart": 2, "poststop": 4}


def charge(tasks: Iterable[TaskGrant]) -> tuple[int, int]:
    """MHz and MB. Whole cores are held throughout; the rest costs what its busiest phase does."""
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
def price(tasks: tuple[Task, ...], core_mhz: int) -> tuple[int, int, int]:
    """The MHz, MB and cores that a grant to these tasks will cost, whichever cores it gets."""
    cpu, memory = charge(
        TaskGrant(
            it.name, it.cores * core_mhz or it.cpu_mhz, it.memory_mb, (0,) * it.cores, it.lifecycle
        )
        for it in tasks
    )
    return cpu, memory, sum(task.cores for task in tasks)
