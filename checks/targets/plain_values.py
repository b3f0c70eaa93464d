"""A node or a job in the plain values that an `Adapter` takes. What those cannot say is refused."""

from typing import Any

from allocheck.errors import InputError
from allocheck.spec.allocation.distinct import limits
from allocheck.spec.allocation.feasibility import constraints_of
from allocheck.spec.allocation.resources import capacity
from allocheck.spec.model import Group, JobSpec, NodeSpec, Port, Task

Call = tuple[tuple[object, ...], dict[str, Any]]  # the arguments, and those that are optional
_NAME = "name"  # the label that every node has


def of_node(node: NodeSpec) -> Call:
    said = ("cores", "core_mhz", "memory_mb", "meta")
    _refuse_the_rest(node, NodeSpec(node.name), said, f"node {node.name}")
    if _NAME in node.meta:
        raise InputError(f"node {node.name}: to an Adapter, the label `name` is the node's name")
    cpu, memory, _ = capacity(node)
    return (node.name, cpu, memory), {"labels": {_NAME: node.name, **node.meta}}


def of_job(job: JobSpec, job_type: str) -> Call:
    place, group, task = f"job {job.id}", job.groups[0], job.groups[0].tasks[0]
    if job.type != job_type:
        raise InputError(f"{place}: it is a {job.type} job, and the Adapter's are {job_type} jobs")
    _refuse_the_rest(job, JobSpec(job.id, (group,)), ("type", "constraints"), place)
    said = ("count", "ports", "constraints")
    _refuse_the_rest(group, Group(group.name, tasks=(task,)), said, place)
    _refuse_the_rest(task, Task(task.name), ("cpu_mhz", "memory_mb", "constraints"), place)
    if any(not it.static or it != Port(it.label, it.static) for it in group.ports):
        raise InputError(f"{place}: an Adapter can be told only of plain static ports")
    return (job.id, group.count, task.cpu_mhz, task.memory_mb), {
        "requires": _required_labels(job, place),
        "ports": [port.static for port in group.ports],
        "one_per_node": any(limits(job, group)),
    }


def _required_labels(job: JobSpec, place: str) -> dict[str, str]:
    labels: dict[str, str] = {}
    for each in constraints_of(job, job.groups[0]):
        if each.operator == "distinct_hosts":
            continue
        is_name = each.attribute == "${node.unique.name}"
        key = _NAME if is_name else each.attribute.removeprefix("${meta.").removesuffix("}")
        is_label = is_name or (each.attribute == f"${{meta.{key}}}" and key != _NAME)
        is_plain = is_label and each.operator == "=" and not each.value.startswith("${")
        if not is_plain or labels.setdefault(key, each.value) != each.value:
            raise InputError(f"{place}: an Adapter can be told only that a label has one value")
    return labels


def _refuse_the_rest(record: object, plain: object, said: tuple[str, ...], place: str) -> None:
    for name, value in vars(plain).items():
        if name not in said and getattr(record, name) != value:
            raise InputError(f"{place}: an Adapter cannot be told of its `{name}`")
