"""Events in words. Only what differs from the defaults is said."""

import dataclasses
from collections.abc import Iterator
from typing import Any, assert_never

from allocheck.codec import default_of
from allocheck.spec.model import (
    Affinity,
    Alloc,
    Constraint,
    Device,
    DeviceAsk,
    Group,
    HostNetwork,
    JobSpec,
    NodeSpec,
    Port,
    Reschedule,
    Spread,
    Task,
)
from allocheck.spec.model import events as ev

_PHRASES = {
    "datacenter": "in {}",
    "datacenters": "in {}",
    "node_class": "class {}",
    "core_mhz": "{} MHz a core",
    "cpu_mhz": "{} MHz",
    "memory_mb": "{} MB",
    "disk_mb": "{} MB of disk",
    "kill_timeout_s": "kill timeout {} s",
    "constraints": "{}",
    "reschedule": "{}",
    "reserved": "reserving ({})",
    "memory_max_mb": "up to {} MB",
    "total_mhz": "{} MHz in all",
    "update": "update ({})",
    "disconnect": "disconnect ({})",
    "progress_deadline_s": "progress deadline {} s",
    "lost_after_s": "lost after {} s",
    "affinities": "affinity {}",
    "spreads": "spread {}",
}


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def duration(seconds: int) -> str:
    for unit, size in (("h", 3600), ("min", 60)):
        if seconds and seconds % size == 0:
            return f"{seconds // size} {unit}"
    return f"{seconds} s"


def label(alloc: Alloc, *, canary: bool) -> str:
    """A canary shares its name with what it will replace, so it is marked as events mark it."""
    return alloc.name + ":canary" * canary


def describe(event: ev.Event) -> str:
    match event:
        case ev.AddNode():
            return f"Node {event.node.name} joins{_details(event.node, 'name')}"
        case ev.NodeDown():
            return f"Node {event.node} misses its heartbeat"
        case ev.UpdateNode():
            return f"Node {event.node} registers again{_details(event, 'node')}"
        case ev.Drain():
            terms = {None: "with no deadline", 0: "by force"}.get(event.deadline_s)
            terms = terms or f"within {duration(event.deadline_s or 0)}"
            return f"Drain {event.node} {terms}{', sparing system jobs' * event.ignore_system}"
        case ev.CancelDrain():
            return f"Cancel the drain of {event.node}"
        case ev.ReportHealth():
            return f"Clients report {', '.join(event.allocs)} {'un' * (not event.healthy)}healthy"
        case ev.StopAlloc():
            return f"Stop allocation {event.alloc}"
        case ev.Promote():
            return f"Promote the canaries of {event.job}"
        case ev.Pause():
            return f"{'Pause' if event.paused else 'Resume'} the deployment of {event.job}"
        case ev.FailDeployment():
            return f"Fail the deployment of {event.job}"
        case ev.Configure():
            switch = "on" if event.oversubscription else "off"
            return f"The algorithm is {event.algorithm}, and memory oversubscription is {switch}"
        case ev.Together():
            return f"All at once: {' | '.join(map(describe, event.events))}"
        case ev.NodeUp():
            return f"Node {event.node} comes back"
        case ev.SetEligible():
            return f"Node {event.node} is made {'' if event.eligible else 'in'}eligible"
        case ev.SetMeta():
            change = "is removed" if event.value is None else f'becomes "{event.value}"'
            return f"Meta {event.key} of node {event.node} {change}"
        case ev.RunJob():
            return f"Run {_job(event.job)}"
        case ev.Scale():
            return f"Scale {event.job}.{event.group} to {event.count}"
        case ev.UpdateJob():
            return f"Update {event.job}{_details(event, 'job')}"
        case ev.UpdateGroup():
            return f"Update {event.job}.{event.group}{_details(event, 'job', 'group')}"
        case ev.UpdateTask():
            changes = _details(event, "job", "group", "task")
            return f"Update task {event.task} of {event.job}.{event.group}{changes}"
        case ev.AddGroup():
            return f"Add to {event.job} the {_group(event.group)}"
        case ev.RemoveGroup():
            return f"Remove group {event.group} from {event.job}"
        case ev.DryRun():
            return f"Dry run of: {describe(event.change)}"
        case ev.StopJob():
            return f"{'Purge' if event.purge else 'Stop'} {event.job}"
        case ev.Evaluate():
            return f"Evaluate {event.job}{', forcing reschedules' * event.force_reschedule}"
        case ev.Report():
            ago = f", {duration(event.ago_s)} ago" if event.ago_s else ""
            return f"Clients report {', '.join(event.allocs)} {event.status}{ago}"
        case ev.ConfirmStop():
            return (
                f"Clients confirm the stop of {', '.join(event.allocs) or 'all that is stopping'}"
            )
        case ev.SetPreemption():
            return f"Preemption is on for {', '.join(event.types) or 'no'} jobs"
        case ev.Wait():
            return f"Time passes: {duration(event.seconds)}"
        case ev.Vary():
            release = f", as in Nomad {'.'.join(map(str, event.release))}" if event.release else ""
            choices = f"drawn by seed {event.seed}" if event.seed else "canonical"
            return f"Choices are {choices}{release}"
        case ev.AddWorkload():
            verb = "Find running" if event.running else "Ask about" if event.trial else "Add"
            sizes = f"{event.size} of {event.resource}, between {event.least} and {event.most}"
            return f"{verb} workload {event.workload} on {event.node}: {sizes}"
        case ev.Request():
            terms = _details(event, "node", "workload", "amount")
            return f"Workload {event.workload} on {event.node} asks for {event.amount}{terms}"
        case ev.StartMigration():
            return f"Workload {event.workload} starts to migrate from {event.node}"
        case ev.RemoveWorkload():
            return f"Workload {event.workload} leaves {event.node}"
        case _:
            assert_never(event)


def _job(job: JobSpec) -> str:
    settings = ", ".join(_settings(job, "id", "type", "groups"))
    groups = "; ".join(map(_group, job.groups))
    return f"{job.type} job {job.id}{f' ({settings})' if settings else ''} with {groups}"


def _group(group: Group) -> str:
    settings = list(_settings(group, "name", "tasks"))
    if len(group.tasks) == 1:
        settings += _settings(group.tasks[0], "name")
    else:
        settings += (f"task {_task(task)}" for task in group.tasks)
    return f"group {group.name}{': ' if settings else ''}{', '.join(settings)}"


def _task(task: Task) -> str:
    settings = ", ".join(_settings(task, "name"))
    return f"{task.name} ({settings})" if settings else task.name


def _details(value: Any, *skipped: str) -> str:
    settings = ", ".join(_settings(value, *skipped))
    return f": {settings}" if settings else ""


def _settings(value: Any, *skipped: str) -> Iterator[str]:
    for field in dataclasses.fields(value):
        name, item = field.name, getattr(value, field.name)
        if name in skipped or item == default_of(field):
            continue
        if name == "dynamic_ports" and isinstance(value, NodeSpec):
            yield f"dynamic ports {item[0]}-{item[1]}"
        elif name == "cores" and isinstance(item, int):
            yield plural(item, "core")
        elif name == "overcommit":
            yield f"overcommit {item[0]}/{item[1]}"
        elif item is True:
            yield name.replace("_", " ")
        elif item is False or item == () or (dataclasses.is_dataclass(item) and not _value(item)):
            yield f"no {name}"
        else:
            yield _PHRASES.get(name, name.replace("_", " ") + " {}").format(_value(item))


def _value(item: Any) -> str:
    match item:
        case Affinity():
            return f"{item.weight} for {item.attribute} {item.operator} {item.value}"
        case Spread():
            shares = ", ".join(f"{each.value} {each.percent}%" for each in item.targets)
            return f"over {item.attribute} ({shares or 'evenly'}, weight {item.weight})"
        case DeviceAsk():
            return f"{item.count} {item.name}" + f" with {_value(item.constraints)}" * bool(
                item.constraints
            )
        case Device():
            sick = f", {' '.join(item.unhealthy)} unhealthy" * bool(item.unhealthy)
            facts = "".join(f", {key} {value}" for key, value in item.attributes)
            return f"{item.name} ({' '.join(item.instances)}{sick}{facts})"
        case Constraint():
            return " ".join(filter(None, (item.attribute, item.operator, item.value)))
        case Port():
            network = f" on {item.network}" if item.network != Port.network else ""
            sharing = " (ignore_collision)" * item.ignore_collision
            return f"{item.label}={item.static or 'dynamic'}{network}{sharing}"
        case HostNetwork():
            reserving = f" (reserving {_value(item.reserved_ports)})" if item.reserved_ports else ""
            return f"{item.name}={item.address}{reserving}"
        case Reschedule():
            return _policy(item)
        case tuple():
            return (" " if all(isinstance(it, int) for it in item) else " and ").join(
                map(_value, item)
            )
        case dict():
            return " ".join(f'{key}="{value}"' for key, value in item.items())
        case _:
            pass
    return ", ".join(_settings(item)) if dataclasses.is_dataclass(item) else str(item)


def _policy(policy: Reschedule) -> str:
    if not policy.enabled:
        return "never rescheduled"
    terms = f"{plural(policy.attempts, 'time')} in {duration(policy.interval_s)}"
    if policy.unlimited:
        terms = "unlimited"
    if policy.delay_function != "constant":
        terms += f", {policy.delay_function} up to {duration(policy.max_delay_s)}"
    return f"rescheduled after {duration(policy.delay_s)} ({terms})"
