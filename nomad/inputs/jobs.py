"""An operator's job as the spec's, with all that may be secret reduced to a digest."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, get_args

from msgspec import to_builtins

from allocheck.errors import InputError
from allocheck.nomad.inputs.capture import UNREAD_VOLUMES, Capture
from allocheck.nomad.inputs.defaults import fill_in
from allocheck.nomad.inputs.implied import add_network_mode, misuses_connect
from allocheck.nomad.records import jobs
from allocheck.nomad.records.base import job_id_in
from allocheck.nomad.records.nodes import network_attribute
from allocheck.nomad.records.parsing import parse
from allocheck.spec.allocation.scoring import affinities_of
from allocheck.spec.model import (
    DelayFunction,
    Group,
    Job,
    JobType,
    Lifecycle,
    Operator,
    Strategy,
    VolumeType,
    replace,
)
from allocheck.spec.model.ranges import MAX_AMOUNT, MAX_COUNT, between, unique

# What a capture of the first release says of a parent, whose job does not show that it is one.
LAUNCHES = "periodic or parameterized launches"
ONE_LAUNCH = "more than one launch"
NEVER_REPLACED = "never replacing what is lost"
MISUSED_CONNECT = "whether a server takes a job that uses Connect in this way"
_NO_VOLUMES = "volumes, which this capture is too old to hold"
_NO_MODES = "network modes, which this capture is too old to hold"


@dataclass(frozen=True)
class OwnJob:
    """An operator's job, and what it uses that the spec does not model."""

    job: Job
    not_modelled: tuple[str, ...]
    dead: bool = False
    mbits: Mapping[str, int] = field(default_factory=dict)  # by group: what its tasks ask for
    region: str = ""

    def as_placed(self, capture: Capture | None) -> "OwnJob":
        """For a question of where it would run. A parent stands for one of its children."""
        job, gaps = self.job, (*self.not_modelled, *unread_volumes(self.job, capture))
        if job.is_parent:
            job, gaps = replace(job, periodic=None, parameterized=None), (*gaps, ONE_LAUNCH)
        # A job that names no region, or "global", goes to that of the server that is asked.
        if capture and capture.region and self.region not in ("", "global", capture.region):
            gaps += (f"the region {self.region}, which is not this cluster's",)
        if capture and not capture.knows_volumes and any(it.volumes for it in job.groups):
            groups = tuple(replace(it, volumes=()) for it in job.groups)
            job, gaps = replace(job, groups=groups), (*gaps, _NO_VOLUMES)
        groups = tuple(map(_without_network_mode, job.groups))
        if capture and not capture.knows_networks and groups != job.groups:
            job, gaps = replace(job, groups=groups), (*gaps, _NO_MODES)
        return replace(self, job=job, not_modelled=tuple(dict.fromkeys(gaps)))


def unread_volumes(job: Job, capture: Capture | None) -> tuple[str, ...]:
    """The gap of a job that mounts a dynamic volume whose own record was not read."""
    sources = (it.source.partition("[")[0] for group in job.groups for it in group.mounts("host"))
    is_unread = capture and not capture.unread_volumes.isdisjoint(sources)
    return (UNREAD_VOLUMES,) if is_unread else ()


def _without_network_mode(group: Group) -> Group:
    kept = (it for it in group.constraints if network_attribute("") not in it.attribute)
    return replace(group, constraints=tuple(kept))


def stored_job(record: Any, place: str) -> OwnJob:
    return _converted(parse(jobs.Job, record, place), place)


def submitted_job(document: Any, place: str, version: tuple[int, ...], namespace: str) -> OwnJob:
    """With or without the `Job` wrapper. `namespace` is for a job that names none."""
    if isinstance(document, dict):
        document = next((it for key, it in document.items() if key.lower() == "job"), document)
    record = parse(jobs.Job, document, place)
    record.namespace = record.namespace or namespace
    fill_in(record, version)
    return _converted(record, place)


def _converted(record: jobs.Job, place: str) -> OwnJob:
    gaps = tuple(sorted(set(_not_modelled(record))))
    mbits = Counter[str]()
    for group in record.groups:
        add_network_mode(group)
        mbits[group.name] = sum(it.mbits for task in group.tasks for it in task.resources.networks)
        for volume in group.volumes.values():
            volume.sticky = False  # its claims are not read
        for task in group.tasks:
            task.config = {jobs.CONFIG_KEY: _digest(record, group, task)}
    job = jobs.read_job(record, job_id_in(record.namespace, record.id))
    if problem := job_problem(job):
        raise InputError(f"{place}: {problem}")
    return OwnJob(job, gaps, record.status == "dead", dict(+mbits), record.region)


def _digest(job: jobs.Job, group: jobs.Group, task: jobs.Task) -> str:
    """Of what the task restarts for. Captures store it, so these parts may never change."""
    parts: list[object] = [
        job.meta | group.meta | task.meta,
        {} if re.match("connect-(?!native)", task.kind) else task.config,  # the server's own
        task.env,
        task.user,
        [(it.embedded_tmpl, it.source_path, it.dest_path) for it in task.templates],
        to_builtins(task.artifacts),
        [network.mode for network in group.networks],
    ]
    parts = json.loads(json.dumps(parts), parse_int=float)  # as a server stores a config's numbers
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:12]


def _not_modelled(job: jobs.Job) -> Iterator[str]:
    """Only what bears on scheduling."""
    if job.multiregion is not None:
        yield "multiregion"
    for group in job.groups:
        if misuses_connect(group):
            yield MISUSED_CONNECT
        if any(it.sticky for it in group.volumes.values()):
            yield "the claims of sticky volumes"
        tolerant = group.disconnect.lost_after_ns or group.max_client_disconnect_ns
        if group.prevent_reschedule_on_lost or not (group.disconnect.replace or tolerant):
            yield NEVER_REPLACED
        if any(it.attachment_mode == "block-device" for it in group.volumes.values()):
            yield "volumes as block devices"
        for network in group.networks:
            if any("${" in port.network for port in network.ports):
                yield "host networks named by a node's properties"
        for task in group.tasks:
            yield from _unusual(task.resources)


def _unusual(resources: jobs.Resources) -> Iterator[str]:
    if resources.numa_affinity != "none":
        yield "NUMA"
    if resources.secrets_mb:
        yield "memory for secrets"
    for device in resources.devices:
        terms = (*device.constraints, *device.affinities)
        if any(re.fullmatch(r"[0-9.]+ ?[A-Za-z/]+", it.value) for it in terms):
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
        for ask in group.volumes:
            yield from _one_of(f"{at}: a volume's Type", ask.type, VolumeType)
        for task in group.tasks:
            amounts = task.cpu_mhz, task.cores, task.memory_mb, *(it.count for it in task.devices)
            yield from between(f"task {task.name!r}: Resources", amounts, 0, MAX_AMOUNT)
            yield from between(f"task {task.name!r}: MemoryMB", [task.memory_mb], 1, MAX_AMOUNT)
            yield from between(f"task {task.name!r}: CPU", [task.cpu_mhz], 1, MAX_AMOUNT)
            yield from _one_of(f"task {task.name!r}: Lifecycle", task.lifecycle, Lifecycle)
        weights = [abs(it.weight) for it in affinities_of(job, group)]
        weights += [it.weight for it in job.spreads + group.spreads]
        yield from between(f"{at}: a weight", weights, 1, 100)
        for each in jobs.every_constraint(job, group):
            yield from _one_of(f"{at}: Operand", each.operator, Operator)
            if each.operator == "distinct_property" and not re.fullmatch("[0-9]{0,9}", each.value):
                yield f"{at}: the limit of distinct_property, {each.value!r}, is no whole number"


def _one_of(name: str, value: str, kind: Any) -> Iterator[str]:
    if value not in get_args(kind):
        yield f"{name}: {value!r} is not one of: {', '.join(get_args(kind))}"
