"""An operator's job, cut down to what a scenario can hold."""

import re
from collections.abc import Iterator
from typing import TypeVar

from allocheck.errors import InputError
from allocheck.fuzz.own import MOST_COUNT
from allocheck.spec.model import Constraint, Group, JobSpec, Reschedule, Task, Update, replace
from allocheck.spec.model.validity import job_problem
from allocheck.spec.model.validity.base import MAX_SECONDS

_Wish = TypeVar("_Wish", bound=Constraint)


def adapted(job: JobSpec, version: tuple[int, ...], place: str) -> JobSpec:
    groups = tuple(_group(job, group, version) for group in job.groups)
    job = replace(job, groups=groups, priority=min(job.priority, 100))
    job = replace(job, constraints=_by_name(job.constraints), affinities=_by_name(job.affinities))
    if problem := job_problem(job):
        raise InputError(f"{place}: this job cannot be fuzzed: {problem}")
    return job


def cuts(job: JobSpec) -> Iterator[str]:
    for group in job.groups:
        if group.count > MOST_COUNT:
            yield f"{job.id}.{group.name} is fuzzed with a count of {MOST_COUNT}, not {group.count}"


def _group(job: JobSpec, group: Group, version: tuple[int, ...]) -> Group:
    deploys = job.type == "service" or (job.type == "system" and version >= (1, 11, 0))
    return replace(
        group,
        count=min(group.count, MOST_COUNT),
        tasks=tuple(map(_task, group.tasks)),
        disk_mb=max(10, group.disk_mb),
        ports=tuple(
            replace(
                port,
                label=re.sub("[^A-Za-z0-9_]", "_", port.label),
                network="default" if "${" in port.network else port.network,
            )
            for port in group.ports
        ),
        constraints=_by_name(group.constraints),
        affinities=_by_name(group.affinities),
        reschedule=_policy(group.reschedule),
        update=group.update if deploys else Update(),
        migrate_parallel=group.migrate_parallel if job.type == "service" else 1,
    )


def _task(task: Task) -> Task:
    return replace(
        task,
        kill_timeout_s=max(1, min(task.kill_timeout_s, 60)),
        memory_max_mb=max(0, task.memory_max_mb),
        constraints=_by_name(task.constraints),
        affinities=_by_name(task.affinities),
    )


def _policy(policy: Reschedule) -> Reschedule:
    """Nomad leaves at 0 what a policy does not use."""
    if not policy.enabled:
        return Reschedule()
    interval_s = Reschedule.interval_s if policy.unlimited else min(policy.interval_s, MAX_SECONDS)
    return replace(policy, interval_s=interval_s)


def _by_name(wishes: tuple[_Wish, ...]) -> tuple[_Wish, ...]:
    """A virtual node's ID is generated, so its name stands in."""
    return tuple(
        replace(it, attribute=it.attribute.replace("node.unique.id", "node.unique.name"))
        for it in wishes
    )
