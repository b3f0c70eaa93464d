"""An operator's job as the spec's, with all that may be secret reduced to a digest."""

import hashlib
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, get_args

from allocheck.errors import InputError
from allocheck.nomad.from_nomad import read_job
from allocheck.nomad.inputs.defaults import fill_in
from allocheck.nomad.inputs.fields import JOB
from allocheck.nomad.inputs.shapes import shaped
from allocheck.nomad.to_nomad import CONFIG_KEY
from allocheck.nomad.wire import Json
from allocheck.spec.allocation.feasibility import constraints_of
from allocheck.spec.allocation.scoring import affinities_of
from allocheck.spec.model import DelayFunction, Job, JobType, Lifecycle, Operator, Strategy, join_id
from allocheck.spec.model.validity.base import MAX_AMOUNT, MAX_COUNT, between, unique

LAUNCHES = "periodic or parameterized launches"


@dataclass(frozen=True)
class OwnJob:
    job: Job
    not_modelled: tuple[str, ...]
    dead: bool = False


def stored_job(record: Any, place: str) -> OwnJob:
    return _converted(shaped(JOB, record, place), place)


def submitted_job(document: Any, place: str, version: tuple[int, ...], namespace: str) -> OwnJob:
    """With or without the `Job` wrapper. `namespace` is for a job that names none."""
    if isinstance(document, dict):
        document = next((it for key, it in document.items() if key.lower() == "job"), document)
    record = shaped(JOB, document, place)
    record["Namespace"] = record["Namespace"] or namespace
    fill_in(record, version)
    return _converted(record, place)


def _converted(record: Json, place: str) -> OwnJob:
    for group in record["TaskGroups"]:
        for task in group["Tasks"]:
            task["Config"] = {CONFIG_KEY: _digest(record, group, task)}
    job = read_job(record, join_id(record["Namespace"] or "default", record["ID"]))
    if problem := job_problem(job):
        raise InputError(f"{place}: {problem}")
    return OwnJob(job, tuple(sorted(set(_not_modelled(record)))), record["Status"] == "dead")


def _digest(job: Json, group: Json, task: Json) -> str:
    """Of what the task restarts for. A proxy's configuration is the server's own."""
    parts: list[object] = [
        job["Meta"] | group["Meta"] | task["Meta"],
        {} if re.match("connect-(?!native)", task["Kind"]) else task["Config"],
        task["Env"],
        task["User"],
        [(it["EmbeddedTmpl"], it["SourcePath"], it["DestPath"]) for it in task["Templates"]],
        task["Artifacts"],
        [network["Mode"] for network in group["Networks"]],
    ]
    parts = json.loads(json.dumps(parts), parse_int=float)  # as a server stores a config's numbers
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:12]


def _not_modelled(job: Json) -> Iterator[str]:
    """Only what bears on scheduling."""
    if (job["Periodic"], job["ParameterizedJob"]) != (None, None) and not job["Dispatched"]:
        yield LAUNCHES
    if job["Multiregion"] is not None:
        yield "multiregion"
    for group in job["TaskGroups"]:
        if group["Volumes"]:
            yield "volumes"
        if group["StopAfterClientDisconnect"] or group["Disconnect"]["StopOnClientAfter"]:
            yield "stop_on_client_after"
        tolerant = group["Disconnect"]["LostAfter"] or group["MaxClientDisconnect"]
        if group["PreventRescheduleOnLost"] or not (group["Disconnect"]["Replace"] or tolerant):
            yield "never replacing what is lost"
        for network in group["Networks"]:
            if network["Mode"].startswith("cni/"):
                yield "CNI networks"
            if any(
                "${" in it["HostNetwork"]
                for it in network["ReservedPorts"] + network["DynamicPorts"]
            ):
                yield "host networks named by a node's properties"
        for resources in (task["Resources"] for task in group["Tasks"]):
            yield from _unusual(resources)


def _unusual(resources: Json) -> Iterator[str]:
    if resources["NUMA"] and resources["NUMA"]["Affinity"] != "none":
        yield "NUMA"
    if resources["SecretsMB"]:
        yield "memory for secrets"
    if resources["Networks"]:
        yield "task networks, but for their ports"
    for device in resources["Devices"]:
        if device["Affinities"]:
            yield "device affinities"
        if any(re.fullmatch(r"[0-9.]+ ?[A-Za-z/]+", it["RTarget"]) for it in device["Constraints"]):
            yield "units in device constraints"


def job_problem(job: Job) -> str | None:
    """What no server would take. This is laxer than the check on scenarios."""
    return next(_problems(job), None)


def _problems(job: Job) -> Iterator[str]:
    yield from unique("ID", [job.id.partition("::")[2] if "::" in job.id else job.id])
    yield from _one_of("Type", job.type, JobType)
    yield from between("Priority", [job.priority], 1, 2**15)
    yield from unique("TaskGroups", [group.name for group in job.groups])
    for group in job.groups:
        at = f"group {group.name!r}"
        yield from between(f"{at}: Count", [group.count], 0, 20 * MAX_COUNT)
        yield from between(f"{at}: EphemeralDisk.SizeMB", [group.disk_mb], 0, MAX_AMOUNT)
        yield from between(f"{at}: a port", [port.static for port in group.ports], 0, 65535)
        yield from unique(f"{at}: Tasks", [task.name for task in group.tasks])
        yield from _one_of(f"{at}: DelayFunction", group.reschedule.delay_function, DelayFunction)
        yield from _one_of(f"{at}: Reconcile", group.disconnect.reconcile, Strategy)
        for task in group.tasks:
            amounts = task.cpu_mhz, task.cores, task.memory_mb, *(it.count for it in task.devices)
            yield from between(f"task {task.name!r}: Resources", amounts, 0, MAX_AMOUNT)
            yield from between(f"task {task.name!r}: MemoryMB", [task.memory_mb], 1, MAX_AMOUNT)
            yield from between(f"task {task.name!r}: CPU", [task.cpu_mhz], 1, MAX_AMOUNT)
            yield from _one_of(f"task {task.name!r}: Lifecycle", task.lifecycle, Lifecycle)
        weights = [abs(it.weight) for it in affinities_of(job, group)]
        weights += [it.weight for it in job.spreads + group.spreads]
        yield from between(f"{at}: a weight", weights, 1, 100)
        of_devices = (it for task in group.tasks for ask in task.devices for it in ask.constraints)
        for each in (*constraints_of(job, group), *affinities_of(job, group), *of_devices):
            yield from _one_of(f"{at}: Operand", each.operator, Operator)
            if each.operator == "distinct_property" and not re.fullmatch("[0-9]{0,9}", each.value):
                yield f"{at}: the limit of distinct_property, {each.value!r}, is no whole number"


def _one_of(field: str, value: str, kind: Any) -> Iterator[str]:
    if value not in get_args(kind):
        yield f"{field}: {value!r} is not one of: {', '.join(get_args(kind))}"
