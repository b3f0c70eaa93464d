"""Cutting a user's job down to what a scenario can hold."""

import re
from collections.abc import Iterator
from typing import Any, TypeVar

from allocheck.errors import InputError
from allocheck.fuzz.generator.jobs import CLAMPED
from allocheck.fuzz.user_jobs import MOST_COUNT
from allocheck.spec.model import Group, JobSpec, Port, Reschedule, Task, Update, replace
from allocheck.spec.model.ranges import MAX_SECONDS
from allocheck.spec.model.validity import job_problem

_Level = TypeVar("_Level", JobSpec, Group, Task)


def adapted(job: JobSpec, version: tuple[int, ...], place: str) -> JobSpec:
    """The job as it is fuzzed on this release of Nomad. `place` names its file, for an error."""
    job = replace(_fitted(job), groups=tuple(_group(job, it, version) for it in job.groups))
    if problem := job_problem(job):
        raise InputError(f"{place}: this job cannot be fuzzed: {problem}")
    return job


def cuts(job: JobSpec) -> Iterator[str]:
    """What the user must be told of the difference."""
    for group in job.groups:
        if group.count > MOST_COUNT:
            yield f"{job.id}.{group.name} is fuzzed with a count of {MOST_COUNT}, not {group.count}"


def _fitted(record: _Level) -> _Level:
    """What a job, a group and a task need alike: numbers in range, and no node IDs."""
    changes: dict[str, Any] = {}
    for name, value in vars(record).items():
        if name in CLAMPED:
            least, most = CLAMPED[name]
            changes[name] = max(least, min(value, most))
        elif name in ("constraints", "affinities"):
            # A virtual node's ID is generated, so its name stands in.
            changes[name] = tuple(
                replace(it, attribute=it.attribute.replace("node.unique.id", "node.unique.name"))
                for it in value
            )
    return replace(record, **changes)


def _group(job: JobSpec, group: Group, version: tuple[int, ...]) -> Group:
    deploys = job.type == "service" or (job.type == "system" and version >= (1, 11, 0))
    return replace(
        _fitted(group),
        count=min(group.count, MOST_COUNT),
        tasks=tuple(map(_fitted, group.tasks)),
        ports=tuple(map(_port, group.ports)),
        reschedule=_policy(group.reschedule),
        update=group.update if deploys else Update(),
        migrate_parallel=group.migrate_parallel if job.type == "service" else 1,
    )


def _port(port: Port) -> Port:
    network = "default" if "${" in port.network else port.network
    return replace(port, label=re.sub("[^A-Za-z0-9_]", "_", port.label), network=network)


def _policy(policy: Reschedule) -> Reschedule:
    """Nomad leaves at 0 what a policy does not use."""
    if not policy.enabled:
        return Reschedule()
    interval_s = Reschedule.interval_s if policy.unlimited else min(policy.interval_s, MAX_SECONDS)
    return replace(policy, interval_s=interval_s)
