"""What a server fills in when it takes a job. Fixed defaults are in `records/jobs.py`; these depend
on the job's type, or on other fields."""

from typing import TypeVar

from msgspec.structs import asdict, astuple, replace

from allocheck.nomad.inputs.implied import add_constraints, add_proxies
from allocheck.nomad.records.base import NANOSECONDS
from allocheck.nomad.records.jobs import Job, Reschedule, Update

_Policy = TypeVar("_Policy", Update, Reschedule)
_UPDATE = Update(max_parallel=1, progress_deadline_ns=600 * NANOSECONDS)
_RESCHEDULE = {
    "service": Reschedule(
        unlimited=True,
        delay_ns=30 * NANOSECONDS,
        delay_function="exponential",
        max_delay_ns=3600 * NANOSECONDS,
    ),
    "batch": Reschedule(attempts=1, interval_ns=86400 * NANOSECONDS, delay_ns=5 * NANOSECONDS),
}


def fill_in(job: Job, version: tuple[int, ...]) -> None:
    job.id = job.id or job.name
    job.priority = job.priority or 50
    job.datacenters = job.datacenters or ["*"]
    deploys_anyway = job.type == "service" or (job.type == "system" and version >= (1, 11, 0))
    # A block of nothing but zeros is how a job opts out.
    deploys = any(astuple(job.update)) if job.update else deploys_anyway
    reschedule = _layered(_RESCHEDULE.get(job.type, Reschedule()), job.reschedule)
    for group in job.groups:
        if group.count is None:
            group.count = group.scaling_min
        if group.migrate_parallel is None:
            group.migrate_parallel = job.migrate_parallel
        if deploys or group.update:
            group.update = _layered(_UPDATE, job.update, group.update)
        group.reschedule = _layered(reschedule, group.reschedule)
        add_proxies(group)
        for resources in (task.resources for task in group.tasks):
            if resources.cpu_mhz is None and resources.cores is None:
                resources.cpu_mhz = 100
            if resources.memory_mb is None:
                resources.memory_mb = 300
        add_constraints(job, group, version)


def _layered(defaults: _Policy, *blocks: _Policy | None) -> _Policy:
    """What a later block sets wins."""
    given = (each for block in blocks if block for each in asdict(block).items())
    return replace(defaults, **{key: it for key, it in given if it is not None})
