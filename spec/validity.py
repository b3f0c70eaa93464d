"""What a server would refuse to register. Each problem starts with the field that has it."""

import ipaddress
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from allocheck.spec import events as ev
from allocheck.spec.jobs import Constraint, Group, JobSpec, JobType, Port, Reschedule, Task
from allocheck.spec.nodes import NodeSpec
from allocheck.spec.operators import compile_regexp
from allocheck.spec.resources import capacity
from allocheck.spec.versions import parse_clauses

MAX_COUNT = 50_000  # Nomad's default job_max_count
MAX_AMOUNT = 10**9
MAX_SECONDS = 10**9  # in nanoseconds, twice this still fits Go's durations
_PROPERTY = re.compile(r"\$\{((attr|meta)\..+|node\.(unique\.(id|name)|datacenter|class|pool))\}")
_ALLOC_NAME = re.compile(r".+\..+\[[0-9]+\](@.+)?", re.DOTALL)
_LABEL = re.compile(r"[A-Za-z0-9_]+")


def job_problem(job: JobSpec) -> str | None:
    return next(_job_problems(job), None)


def event_problem(event: ev.Event) -> str | None:
    """What is wrong with an event on any cluster."""
    return next(_event_problems(event), None)


def _event_problems(event: ev.Event) -> Iterator[str]:
    match event:
        case ev.AddNode():
            yield from _within("node", _node_problems(event.node))
        case ev.RunJob():
            yield from _within("job", _job_problems(event.job))
        case ev.DryRun():
            yield from _within("change", _event_problems(event.change))
        case ev.AddGroup():
            yield from _within("group", _group_problems("service", event.group))
        case ev.Scale():
            yield from _between("count", [event.count], 0, MAX_COUNT)
        case ev.UpdateJob():
            yield from _job_problems(
                replace(JobSpec("any", (Group("any"),)), **ev.new_values(event))
            )
        case ev.UpdateGroup():
            yield from _group_problems("service", replace(Group("any"), **ev.new_values(event)))
        case ev.UpdateTask():
            yield from _task_problems(replace(Task(), **ev.new_values(event)))
        case ev.Report():
            yield from _unique("allocs", event.allocs)
            yield from _between("ago_s", [event.ago_s], 0, MAX_SECONDS)
        case ev.AddWorkload():
            yield from _between("most", [event.most], 0, MAX_AMOUNT)
            yield from _between("least", [event.least], 0, event.most)
            yield from _between("size", [event.size], event.least, event.most)
        case ev.Request():
            yield from _between("amount", [event.amount], 0, MAX_AMOUNT)
            yield from _between("factor", [event.factor], 1, MAX_AMOUNT)
            yield from _between("forced_minimum", [event.forced_minimum], 0, MAX_AMOUNT)
        case ev.Wait():
            yield from _between("seconds", [event.seconds], 0, MAX_SECONDS)
    if isinstance(event, ev.Report | ev.ConfirmStop):
        for name in event.allocs:
            if not _ALLOC_NAME.fullmatch(name):
                yield f"allocs: {name!r} is not a name such as web.api[0] or web.api[0]@n1"


def _between(field: str, values: Iterable[int], low: int, high: int) -> Iterator[str]:
    for value in values:
        if not low <= value <= high:
            yield f"{field}: {value} is not between {low} and {high}"


def _unique(field: str, names: Sequence[object], *, required: bool = True) -> Iterator[str]:
    if required and not names:
        yield f"{field}: at least one is needed"
    seen = set()
    for name in names:
        if name == "" or name in seen:
            yield f"{field}: {name!r} is given twice" if name != "" else f"{field}: a name is empty"
        seen.add(name)


def _within(field: str, problems: Iterable[str]) -> Iterator[str]:
    return (f"{field}.{problem}" for problem in problems)


def _node_problems(node: NodeSpec) -> Iterator[str]:
    yield from _unique("name", [node.name])
    yield from _unique("datacenter", [node.datacenter])
    yield from _unique("cores", node.cores)
    yield from _between("cores", node.cores, 0, 65535)
    for name in ("core_mhz", "memory_mb", "disk_mb"):
        yield from _between(name, [getattr(node, name)], 1, MAX_AMOUNT)
    for name in ("cpu_mhz", "memory_mb", "disk_mb"):
        yield from _between(f"reserved.{name}", [getattr(node.reserved, name)], 0, MAX_AMOUNT)
    yield from _between("overcommit", node.overcommit, 1, 1000)
    if min(capacity(node)) < 1:
        yield "reserved: it leaves nothing to schedule"
    if not set(node.reserved.cores) <= set(node.cores):
        yield "reserved.cores: the node has no such core"
    yield from _between("reserved.ports", node.reserved.ports, 1, 65535)
    yield from _between("dynamic_ports", node.dynamic_ports[:1], 1, 65535)
    yield from _between("dynamic_ports", node.dynamic_ports[1:], node.dynamic_ports[0], 65535)
    yield from _unique("drivers", node.drivers, required=False)
    yield from _unique("networks", [network.name for network in node.networks])
    if all(network.name != "default" for network in node.networks):
        yield 'networks: every client has one named "default"'
    for network in node.networks:
        yield from _between("networks.reserved_ports", network.reserved_ports, 1, 65535)
        try:
            ipaddress.IPv4Address(network.address)
        except ValueError:
            yield f"networks.address: {network.address!r} is not an IPv4 address"
    if any(key.startswith("driver.") for key in node.attributes):
        yield "attributes: those of drivers follow from `drivers`"


def _job_problems(job: JobSpec) -> Iterator[str]:
    if not job.id or " " in job.id or "\0" in job.id:
        yield f"id: {job.id!r} is empty or holds a space"
    yield from _between("priority", [job.priority], 1, 100)
    yield from _unique("datacenters", job.datacenters)
    if any("*" in datacenter for datacenter in job.datacenters):
        yield "datacenters: wildcards are not modelled"
    yield from _constraint_problems(job.constraints)
    yield from _unique("groups", [group.name for group in job.groups])
    yield from _between("groups.count", [sum(group.count for group in job.groups)], 0, MAX_COUNT)
    for index, group in enumerate(job.groups):
        yield from _within(f"groups[{index}]", _group_problems(job.type, group))


def _group_problems(kind: JobType, group: Group) -> Iterator[str]:
    yield from _between("count", [group.count], 0, 1 if kind == "system" else MAX_COUNT)
    if "\0" in group.name:
        yield f"name: {group.name!r} holds a NUL"
    yield from _between("disk_mb", [group.disk_mb], 10, MAX_AMOUNT)
    yield from _constraint_problems(group.constraints)
    yield from _port_problems(group.ports)
    if kind in ("system", "sysbatch") and group.reschedule != Reschedule():
        yield f"reschedule: a {kind} job takes no policy"
    yield from _within("reschedule", _reschedule_problems(group.reschedule))
    yield from _unique("tasks", [task.name for task in group.tasks])
    for index, task in enumerate(group.tasks):
        yield from _within(f"tasks[{index}]", _task_problems(task))


def _task_problems(task: Task) -> Iterator[str]:
    if task.name == "alloc" or set(task.name) & set("/\\\0"):
        yield f'name: {task.name!r} holds a slash or a NUL, or is the reserved "alloc"'
    yield from _unique("driver", [task.driver])
    yield from _between("cpu_mhz", [task.cpu_mhz], 1, MAX_AMOUNT)
    yield from _between("cores", [task.cores], 0, 65535)
    yield from _between("memory_mb", [task.memory_mb], 10, MAX_AMOUNT)
    yield from _between("kill_timeout_s", [task.kill_timeout_s], 1, 300)
    if task.cores and task.cpu_mhz != Task.cpu_mhz:
        yield "cores: a task asks for cpu_mhz or cores, not both"
    yield from _constraint_problems(task.constraints)
    if any(each.operator.startswith("distinct_") for each in task.constraints):
        yield "constraints: distinctness belongs on a job or a group"


def _port_problems(ports: Sequence[Port]) -> Iterator[str]:
    yield from _unique("ports", [port.label for port in ports], required=False)
    yield from _between("ports.static", [port.static for port in ports], 0, 65535)
    static = [f"{port.static} on {port.network}" for port in ports if port.static]
    yield from _unique("ports.static", static, required=False)
    for port in ports:
        if not _LABEL.fullmatch(port.label):
            yield f"ports.label: {port.label!r} is not made of letters, digits and underscores"
        if not port.network or port.network.startswith("${"):
            yield f"ports.network: {port.network!r} is not the name of a host network"
        if port.ignore_collision and not port.static:
            yield "ports.ignore_collision: it is for static ports only"


def _reschedule_problems(policy: Reschedule) -> Iterator[str]:
    yield from _between("attempts", [policy.attempts], 0, 0 if policy.unlimited else 1000)
    yield from _between("delay_s", [policy.delay_s], 5, MAX_SECONDS)
    grows = policy.delay_function != "constant"
    least_s = policy.delay_s if grows else 0
    yield from _between("max_delay_s", [policy.max_delay_s], least_s, MAX_SECONDS)
    # The interval must hold all the attempts. For growing delays this asks a little more than
    # a server does, so that whatever passes here registers there.
    needed_s, delay_s = 0, policy.delay_s
    for _ in range(min(policy.attempts, 1000)):
        needed_s += delay_s
        delay_s = min(2 * delay_s, policy.max_delay_s) if grows else delay_s
    yield from _between("interval_s", [policy.interval_s], max(15, needed_s + grows), MAX_SECONDS)


def _constraint_problems(constraints: Sequence[Constraint]) -> Iterator[str]:
    for index, each in enumerate(constraints):
        if problem := _constraint_problem(each):
            yield f"constraints[{index}].{problem}"


def _constraint_problem(constraint: Constraint) -> str | None:
    attribute, operator, value = constraint.attribute, constraint.operator, constraint.value
    if operator == "distinct_hosts":
        return None
    if not attribute or (attribute.startswith("$") and not _PROPERTY.fullmatch(attribute)):
        return f"attribute: {attribute!r} is no property of a node"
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
