"""What is wrong with a job."""

import re
from collections.abc import Iterator, Sequence
from typing import get_args

from allocheck.spec.allocation.devices import IDS
from allocheck.spec.allocation.operators import compile_regexp
from allocheck.spec.allocation.versions import parse_clauses
from allocheck.spec.model import jobs
from allocheck.spec.model.jobs import Constraint, Group, JobSpec, JobType, Task
from allocheck.spec.model.ranges import (
    MAX_AMOUNT,
    MAX_COUNT,
    MAX_SECONDS,
    NOT_MODELLED,
    between,
    out_of_range,
    unique,
    unmodelled,
    within,
)
from allocheck.spec.model.volumes import AccessMode, CsiAccessMode, VolumeAsk

_PROPERTY = re.compile(r"\$\{((attr|meta)\..+|node\.(unique\.(id|name)|datacenter|class|pool))\}")
_MOST_ATTEMPTS = 1000
_LEFT_TO_SERVER = f"leaving it to the server's default is {NOT_MODELLED}; give a value"
_DEVICE_PROPERTY = re.compile(r"\$\{device\.(ids|vendor|type|model|attr\..+)\}")


def job_problems(job: JobSpec) -> Iterator[str]:
    for name in (it for it in ("priority", "datacenters", "pool") if not getattr(job, it)):
        yield f"{name}: {_LEFT_TO_SERVER}"
    if not job.id or " " in job.id or "\0" in job.id:
        yield f"id: {job.id!r} is empty or holds a space"
    namespace, name = jobs.split_id(job.id)
    if not name or not re.fullmatch("[A-Za-z0-9-]{1,100}", namespace):
        yield f"id: {job.id!r} is not an ID, or a namespace and an ID with `::` between them"
    if jobs.join_id(namespace, name) != job.id:
        yield f"id: write {job.id!r} as {name!r}"
    if not re.fullmatch("[A-Za-z0-9_-]{1,128}", job.pool):
        yield f"pool: {job.pool!r} cannot be the name of a pool"
    yield from _preference_problems(job.type, job.affinities, job.spreads)
    yield from out_of_range(job)
    yield from unique("datacenters", list(set(job.datacenters)))
    yield from _constraint_problems(job.constraints)
    if job.is_parent and job.type not in ("batch", "sysbatch"):
        yield "type: only a batch or sysbatch job can be periodic or parameterized"
    if job.periodic and job.parameterized:
        yield "periodic: a job that is parameterized too is not modelled"
    yield from unique("groups", [group.name for group in job.groups])
    yield from between("groups.count", [sum(group.count for group in job.groups)], 0, MAX_COUNT)
    for index, group in enumerate(job.groups):
        yield from within(f"groups[{index}]", group_problems(job.type, group))


def group_problems(kind: JobType, group: Group) -> Iterator[str]:
    yield from between("count", [group.count], 0, 1 if kind == "system" else MAX_COUNT)
    if "\0" in group.name:
        yield f"name: {group.name!r} holds a NUL"
    yield from out_of_range(group)
    yield from _constraint_problems(group.constraints)
    yield from _port_problems(group.ports)
    if kind in ("system", "sysbatch") and group.reschedule != jobs.Reschedule():
        yield f"reschedule: a {kind} job takes no policy"
    yield from within("reschedule", _reschedule_problems(group.reschedule))
    of_tasks = (each for task in group.tasks for each in task.affinities)
    yield from _preference_problems(kind, (*group.affinities, *of_tasks), group.spreads)
    yield from within("update", _update_problems(kind, group.update))
    deadline_s = group.update.progress_deadline_s if kind == "service" else 0
    if any(0 < deadline_s < task.kill_timeout_s for task in group.tasks):
        yield "update.progress_deadline_s: it is shorter than a task's kill timeout"
    yield from within("disconnect", _disconnect_problems(kind, group.disconnect))
    if group.max_run_duration_s and kind not in ("batch", "sysbatch"):
        yield "max_run_duration_s: it is for batch and sysbatch jobs"
    for index, ask in enumerate(group.volumes):
        yield from within(f"volumes[{index}]", _volume_problems(kind, group, ask))
    least, most = (0, MAX_AMOUNT) if kind == "service" else (1, 1)
    yield from between("migrate_parallel", [group.migrate_parallel], least, most)
    yield from unique("tasks", [task.name for task in group.tasks])
    for index, task in enumerate(group.tasks):
        yield from within(f"tasks[{index}]", task_problems(task))


def task_problems(task: Task) -> Iterator[str]:
    if task.name == "alloc" or set(task.name) & set("/\\\0"):
        yield f'name: {task.name!r} holds a slash or a NUL, or is the reserved "alloc"'
    yield from unique("driver", [task.driver])
    if task.cpu_mhz < 1:
        yield f"cpu_mhz: {_LEFT_TO_SERVER}"
    yield from unmodelled(between("cores", [min(0, task.cores)], 0, MAX_AMOUNT))  # 1.x takes it
    yield from out_of_range(task)
    if task.memory_max_mb not in (0, -1):
        yield from between("memory_max_mb", [task.memory_max_mb], task.memory_mb, MAX_AMOUNT)
    for index, ask in enumerate(task.devices):
        yield from within(f"devices[{index}]", _device_problems(ask))
    if task.cores and task.cpu_mhz != Task.cpu_mhz:
        yield "cores: a task asks for cpu_mhz or cores, not both"
    yield from _constraint_problems(task.constraints)
    if any(each.operator.startswith("distinct_") for each in task.constraints):
        yield "constraints: distinctness belongs on a job or a group"


def _device_problems(ask: jobs.DeviceAsk) -> Iterator[str]:
    yield from unique("name", [ask.name])
    if not ask.count:
        yield f"count: an ask for no device is {NOT_MODELLED}"
    yield from out_of_range(ask)
    for index, each in enumerate(ask.constraints):
        listing = each.operator.startswith("set_contains")
        if each.operator.startswith("distinct_"):
            yield f"constraints[{index}].operator: {each.operator} does not suit a device"
        elif each.attribute == IDS and not listing:
            yield f"constraints[{index}].operator: {each.operator} on {IDS} is {NOT_MODELLED}"
        elif problem := _constraint_problem(each, _DEVICE_PROPERTY):
            yield f"constraints[{index}].{problem}"
    yield from _preference_problems("service", ask.affinities, (), _DEVICE_PROPERTY)


def _volume_problems(kind: JobType, group: Group, ask: VolumeAsk) -> Iterator[str]:
    yield from unique("source", [ask.source])
    if ask.per_alloc and (kind in ("system", "sysbatch") or group.update.canary or ask.sticky):
        yield "per_alloc: it goes with neither canaries, `sticky`, nor a system or sysbatch job"
    modes = get_args(CsiAccessMode) if ask.type == "csi" else (None, *get_args(AccessMode))
    if ask.access_mode not in modes:
        problem = f"access_mode: a {ask.type} volume takes one of {', '.join(filter(None, modes))}"
        yield from unmodelled([problem]) if ask.type == "csi" and ask.access_mode else [problem]
    elif (ask.access_mode or "").endswith("reader-only") and not ask.read_only:
        yield "access_mode: a reader must be `read_only`"
    elif ask.type == "csi" and group.count > 1 and not ask.per_alloc and _is_exclusive(ask):
        yield f"access_mode: {ask.access_mode} allows a count of 1, or `per_alloc`"


def _is_exclusive(ask: VolumeAsk) -> bool:
    if ask.access_mode == "multi-node-single-writer":
        return not ask.read_only
    return ask.access_mode in ("single-node-reader-only", "single-node-writer")


def _update_problems(kind: JobType, update: jobs.Update) -> Iterator[str]:
    if update != jobs.Update() and kind in ("batch", "sysbatch"):
        yield "max_parallel: a policy needs a service or system job"
    yield from out_of_range(update)
    yield from between("canary", [update.canary], 0, MAX_AMOUNT)
    yield from unmodelled(between("canary", [update.canary], 0, MAX_COUNT))
    if update.auto_promote and not update.canary:
        yield "auto_promote: it needs canaries"
    yield from between("progress_deadline_s", [update.progress_deadline_s], 0, MAX_SECONDS)


def _disconnect_problems(kind: JobType, policy: jobs.Disconnect) -> Iterator[str]:
    yield from out_of_range(policy)
    if policy.stop_on_client_after_s and (policy.lost_after_s or kind not in ("service", "batch")):
        yield "stop_on_client_after_s: it is for a service or batch job without `lost_after_s`"
    if not (policy.replace or policy.lost_after_s):
        yield f"replace: never replacing what is lost is {NOT_MODELLED}; give `lost_after_s`"


def _preference_problems(
    kind: JobType,
    affinities: Sequence[jobs.Affinity],
    spreads: Sequence[jobs.Spread],
    properties: re.Pattern[str] = _PROPERTY,
) -> Iterator[str]:
    if (affinities or spreads) and kind == "system":
        yield "affinities: a system job has no choice of nodes, and takes no affinity or spread"
    for each in affinities:
        if not 1 <= abs(each.weight) <= 100:
            yield f"affinities.weight: {each.weight} is 0, or not between -100 and 100"
        if each.operator.startswith(("distinct_", "is_")):
            yield f"affinities.operator: {each.operator} is for constraints only"
        elif problem := _constraint_problem(each, properties):
            yield f"affinities.{problem}"
    for spread in spreads:
        if problem := _attribute_problem(spread.attribute, _PROPERTY):
            yield f"spreads.{problem}"
        yield from between("spreads.weight", [spread.weight], 1, 100)
        values = [repr(it.value) for it in spread.targets]
        yield from unique("spreads.targets", values, required=False)
        percents = [target.percent for target in spread.targets]
        yield from between("spreads.targets.percent", [*percents, sum(percents)], 0, 100)


def _port_problems(ports: Sequence[jobs.Port]) -> Iterator[str]:
    yield from unique("ports", [repr(port.label) for port in ports], required=False)
    yield from unmodelled(between("ports.static", [port.static for port in ports], 0, 65535))
    for index, port in enumerate(ports):
        earlier = {(it.static, it.network) for it in ports[:index] if it.static}
        if (port.static, port.network) in earlier and not port.ignore_collision:
            yield f"ports.static: {port.static} on {port.network} is given twice"
        if not port.label:
            yield f"ports.label: a port without one is {NOT_MODELLED}"
        if not port.network or port.network.startswith("${"):
            yield f"ports.network: {port.network!r} as a host network is {NOT_MODELLED}"
        if port.ignore_collision and not port.static:
            yield f"ports.ignore_collision: for a dynamic port it is {NOT_MODELLED}"


def _reschedule_problems(policy: jobs.Reschedule) -> Iterator[str]:
    """A policy that is off may say anything."""
    yield from unmodelled(between("attempts", [policy.attempts], 0, _MOST_ATTEMPTS))
    for name in ("interval_s", "delay_s", "max_delay_s"):
        yield from unmodelled(between(name, [getattr(policy, name)], 0, MAX_SECONDS))
    if policy.unlimited and policy.attempts:
        yield "attempts: an unlimited policy takes none"
    if policy.enabled:
        yield from between("delay_s", [policy.delay_s], 5, MAX_SECONDS)
    if policy.enabled and policy.delay_function != "constant":
        yield from between("max_delay_s", [policy.max_delay_s], policy.delay_s, MAX_SECONDS)
    if policy.attempts > 0:
        least_s = max(15, _least_interval_s(policy))
        too_short = between("interval_s", [policy.interval_s], least_s, MAX_SECONDS)
        # A server's own sum of so many doubled delays overflows, and may then pass.
        last_ns = policy.delay_s * 10**9 << min(64, policy.attempts - 1)
        overflows = policy.delay_function == "exponential" and last_ns >= 2**63
        yield from unmodelled(too_short) if overflows else too_short


def _least_interval_s(policy: jobs.Reschedule) -> int:
    """What a server asks for. Of delays that grow, it counts only the last below the ceiling, and
    those at it. A Fibonacci series that gets there counts from the ceiling."""
    if policy.delay_function == "constant":
        return policy.attempts * policy.delay_s
    factors = [1, 2 if policy.delay_function == "exponential" else 1]
    while len(factors) < policy.attempts:
        factors.append(factors[-1] + factors[-1 if factors[1] == 2 else -2])
    below = [it * policy.delay_s for it in factors[: policy.attempts]]
    below = [it for it in below if it <= policy.max_delay_s]
    at_ceiling_s = (policy.attempts - len(below)) * policy.max_delay_s
    if policy.delay_function == "exponential":
        return below[-1] + at_ceiling_s + 1
    return at_ceiling_s or below[-1]


def _constraint_problems(constraints: Sequence[Constraint]) -> Iterator[str]:
    for index, each in enumerate(constraints):
        if problem := _constraint_problem(each):
            yield f"constraints[{index}].{problem}"


def _constraint_problem(
    constraint: Constraint, properties: re.Pattern[str] = _PROPERTY
) -> str | None:
    attribute, operator, value = constraint.attribute, constraint.operator, constraint.value
    if operator == "distinct_hosts":
        return None
    if problem := _attribute_problem(attribute, properties):
        return problem
    match operator:
        case "distinct_property":
            valid = value == "" or re.fullmatch("0*[1-9][0-9]{0,17}", value) is not None
        case "is_set" | "is_not_set":
            valid = value == ""
        case "regexp":
            valid = compile_regexp(value) is not None
        case "version" | "semver":
            valid = parse_clauses(value, semver=operator == "semver") is not None
        case _:
            valid = value != ""
    return None if valid else f"value: {value!r} does not suit the operator {operator}"


def _attribute_problem(attribute: str, properties: re.Pattern[str]) -> str | None:
    if attribute.startswith("$") and not properties.fullmatch(attribute):
        owner = "node" if properties is _PROPERTY else "device"
        return f"attribute: {attribute!r} is no property of a {owner} ({NOT_MODELLED})"
    return None if attribute else "attribute: it is empty"
