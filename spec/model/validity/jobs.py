"""What is wrong with a job."""

import re
from collections.abc import Iterator, Sequence

from allocheck.spec.allocation.devices import IDS
from allocheck.spec.allocation.operators import compile_regexp
from allocheck.spec.allocation.versions import parse_clauses
from allocheck.spec.model import jobs
from allocheck.spec.model.jobs import Constraint, Group, JobSpec, JobType, Task
from allocheck.spec.model.ranges import (
    MAX_AMOUNT,
    MAX_COUNT,
    MAX_SECONDS,
    between,
    out_of_range,
    unique,
    within,
)

_PROPERTY = re.compile(r"\$\{((attr|meta)\..+|node\.(unique\.(id|name)|datacenter|class|pool))\}")
_LABEL = re.compile(r"[A-Za-z0-9_]+")
_DEVICE_PROPERTY = re.compile(r"\$\{device\.(ids|vendor|type|model|attr\..+)\}")


def job_problems(job: JobSpec) -> Iterator[str]:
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
    yield from unique("datacenters", job.datacenters)
    yield from _constraint_problems(job.constraints)
    promoting = {it.update.auto_promote for it in job.groups if it.update.canary}
    if len(promoting) > 1:
        yield "groups: all that have canaries must agree on `auto_promote`"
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
    if any(0 < group.update.progress_deadline_s < task.kill_timeout_s for task in group.tasks):
        yield "update.progress_deadline_s: it is shorter than a task's kill timeout"
    yield from within("disconnect", _disconnect_problems(kind, group.disconnect))
    most_parallel = MAX_COUNT if kind == "service" else 1
    yield from between("migrate_parallel", [group.migrate_parallel], 1, most_parallel)
    yield from unique("tasks", [task.name for task in group.tasks])
    for index, task in enumerate(group.tasks):
        yield from within(f"tasks[{index}]", task_problems(task))


def task_problems(task: Task) -> Iterator[str]:
    if task.name == "alloc" or set(task.name) & set("/\\\0"):
        yield f'name: {task.name!r} holds a slash or a NUL, or is the reserved "alloc"'
    yield from unique("driver", [task.driver])
    yield from out_of_range(task)
    if task.memory_max_mb:
        yield from between("memory_max_mb", [task.memory_max_mb], task.memory_mb, MAX_AMOUNT)
    for index, ask in enumerate(task.devices):
        yield from within(f"devices[{index}]", _device_problems(ask))
    if task.cores and task.cpu_mhz != Task.cpu_mhz:
        yield "cores: a task asks for cpu_mhz or cores, not both"
    yield from _constraint_problems(task.constraints)
    if any(each.operator.startswith("distinct_") for each in task.constraints):
        yield "constraints: distinctness belongs on a job or a group"


def _device_problems(ask: jobs.DeviceAsk) -> Iterator[str]:
    if ask.name.count("/") > 2 or not all(ask.name.split("/")):
        yield f"name: {ask.name!r} is not a type, vendor/type or vendor/type/model"
    yield from out_of_range(ask)
    for index, each in enumerate(ask.constraints):
        listing = each.operator.startswith("set_contains")
        if each.operator.startswith("distinct_") or (each.attribute == IDS and not listing):
            yield f"constraints[{index}].operator: {each.operator} does not suit {each.attribute}"
        elif problem := _constraint_problem(each, _DEVICE_PROPERTY):
            yield f"constraints[{index}].{problem}"


def _update_problems(kind: JobType, update: jobs.Update) -> Iterator[str]:
    if update != jobs.Update() and (kind in ("batch", "sysbatch") or not update.max_parallel):
        yield "max_parallel: a policy needs one, and a service or system job"
    yield from out_of_range(update)
    yield from between("canary", [update.canary], 0, 100 if kind == "system" else MAX_COUNT)
    if update.auto_promote and not update.canary:
        yield "auto_promote: it needs canaries"
    if update.progress_deadline_s:
        yield from between("progress_deadline_s", [update.progress_deadline_s], 2, MAX_SECONDS)


def _disconnect_problems(kind: JobType, policy: jobs.Disconnect) -> Iterator[str]:
    yield from out_of_range(policy)
    if policy != jobs.Disconnect() and (kind == "sysbatch" or not policy.lost_after_s):
        yield "lost_after_s: a policy is modelled only with one, and not for sysbatch"


def _preference_problems(
    kind: JobType, affinities: Sequence[jobs.Affinity], spreads: Sequence[jobs.Spread]
) -> Iterator[str]:
    if (affinities or spreads) and kind in ("system", "sysbatch"):
        yield f"affinities: a {kind} job has no choice of nodes, and takes no affinity or spread"
    for each in affinities:
        if not 1 <= abs(each.weight) <= 100:
            yield f"affinities.weight: {each.weight} is 0, or not between -100 and 100"
        if each.operator.startswith(("distinct_", "is_")):
            yield f"affinities.operator: {each.operator} is for constraints only"
        elif problem := _constraint_problem(each):
            yield f"affinities.{problem}"
    for spread in spreads:
        if not _PROPERTY.fullmatch(spread.attribute):
            yield f"spreads.attribute: {spread.attribute!r} is no property of a node"
        yield from between("spreads.weight", [spread.weight], 1, 100)
        yield from unique("spreads.targets", [it.value for it in spread.targets], required=False)
        percents = [target.percent for target in spread.targets]
        yield from between("spreads.targets.percent", percents, 1, 100)
        yield from between("spreads.targets.percent", [sum(percents)], 0, 100)


def _port_problems(ports: Sequence[jobs.Port]) -> Iterator[str]:
    yield from unique("ports", [port.label for port in ports], required=False)
    yield from between("ports.static", [port.static for port in ports], 0, 65535)
    static = [f"{port.static} on {port.network}" for port in ports if port.static]
    yield from unique("ports.static", static, required=False)
    for port in ports:
        if not _LABEL.fullmatch(port.label):
            yield f"ports.label: {port.label!r} is not made of letters, digits and underscores"
        if not port.network or port.network.startswith("${"):
            yield f"ports.network: {port.network!r} is not the name of a host network"
        if port.ignore_collision and not port.static:
            yield "ports.ignore_collision: it is for static ports only"


def _reschedule_problems(policy: jobs.Reschedule) -> Iterator[str]:
    yield from between("attempts", [policy.attempts], 0, 0 if policy.unlimited else 1000)
    yield from out_of_range(policy)
    grows = policy.delay_function != "constant"
    least_s = policy.delay_s if grows else 0
    yield from between("max_delay_s", [policy.max_delay_s], least_s, MAX_SECONDS)
    # The interval must hold all the attempts. For growing delays this asks a little more than
    # a server does, so that whatever passes here registers there.
    needed_s, delay_s = 0, policy.delay_s
    for _ in range(min(policy.attempts, 1000)):
        needed_s += delay_s
        delay_s = min(2 * delay_s, policy.max_delay_s) if grows else delay_s
    yield from between("interval_s", [policy.interval_s], max(15, needed_s + grows), MAX_SECONDS)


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
    if not attribute or (attribute.startswith("$") and not properties.fullmatch(attribute)):
        owner = "node" if properties is _PROPERTY else "device"
        return f"attribute: {attribute!r} is no property of a {owner}"
    match operator:
        case "distinct_property":
            valid = value == "" or re.fullmatch("[1-9][0-9]{0,8}", value) is not None
        case "is_set" | "is_not_set":
            valid = value == ""
        case "regexp":
            valid = compile_regexp(value) is not None
        case "version" | "semver":
            valid = parse_clauses(value, semver=operator == "semver") is not None
        case _:
            valid = value != ""
    return None if valid else f"value: {value!r} does not suit the operator {operator}"
