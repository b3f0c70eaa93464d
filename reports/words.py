"""Events in words: "Run service job web with group app: count 2, 1 core".

Only what differs from the defaults is said. A field is said as its name and its value unless it
has a phrase of its own, so a new field of a node or a job needs no edit here.
"""

from dataclasses import is_dataclass
from typing import Any, assert_never

from allocheck.spec import model
from allocheck.spec.model import events as ev
from allocheck.triage.walk import non_defaults

_UNITS = {"s": "s", "mb": "MB", "mhz": "MHz"}
# For fields that would read badly as their name and their value.
_PHRASES = {
    "datacenter": "in {}",
    "datacenters": "in {}",
    "node_class": "class {}",
    "core_mhz": "{} MHz a core",
    "cpu_mhz": "{} MHz",
    "memory_mb": "{} MB",
    "disk_mb": "{} MB of disk",
    "constraints": "{}",
    "reschedule": "{}",
    "reserved": "reserving ({})",
    "memory_max_mb": "up to {} MB",
    "total_mhz": "{} MHz in all",
    "update": "update ({})",
    "disconnect": "disconnect ({})",
    "affinities": "affinity {}",
    "spreads": "spread {}",
    "periodic": "periodic ({})",
    "volumes": "mounting {}",
    "host_volumes": "offering {}",
    "csi_plugins": "running {}",
}


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def duration(seconds: int) -> str:
    for unit, size in (("h", 3600), ("min", 60)):
        if seconds and seconds % size == 0:
            return f"{seconds // size} {unit}"
    return f"{seconds} s"


def label(alloc: model.Alloc, *, canary: bool) -> str:
    """A canary shares its name with what it will replace, so it is marked as events mark it."""
    return alloc.name + ":canary" * canary


def describe(event: ev.Event) -> str:
    """One sentence, with no full stop. A new kind of event needs a case here."""
    match event:
        # Nodes
        case ev.AddNode():
            return f"Node {event.node.name} joins{_details(event.node, 'name')}"
        case ev.NodeDown():
            return f"Node {event.node} misses its heartbeat"
        case ev.NodeUp():
            return f"Node {event.node} comes back"
        case ev.SetEligible():
            return f"Node {event.node} is made {'' if event.eligible else 'in'}eligible"
        case ev.SetMeta():
            change = "is removed" if event.value is None else f'becomes "{event.value}"'
            return f"Meta {event.key} of node {event.node} {change}"
        case ev.UpdateNode():
            return f"Node {event.node} registers again{_details(event, 'node')}"
        case ev.Drain():
            terms = {None: "with no deadline", 0: "by force"}.get(event.deadline_s)
            terms = terms or f"within {duration(event.deadline_s or 0)}"
            return f"Drain {event.node} {terms}{', sparing system jobs' * event.ignore_system}"
        case ev.CancelDrain():
            return f"Cancel the drain of {event.node}"
        case ev.RegisterVolume():
            return f"Register CSI volume {event.volume.id}{_details(event.volume, 'id')}"
        # Jobs
        case ev.RunJob():
            return f"Run {_job(event.job)}{_enforcing(event.enforce_index)}"
        case ev.Scale():
            terms = _enforcing(event.enforce_index)
            return f"Scale {event.job}.{event.group} to {event.count}{terms}"
        case ev.StartJob():
            return f"Start {event.job} again"
        case ev.Revert():
            return f"Revert {event.job} to version {event.version}"
        case ev.Dispatch():
            return f"Dispatch {event.job}"
        case ev.Launch():
            return f"Launch {event.job} {'on schedule' if event.on_schedule else 'by force'}"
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
        # Allocations
        case ev.Report():
            ago = f", {duration(event.ago_s)} ago" if event.ago_s else ""
            return f"Clients report {', '.join(event.allocs)} {event.status}{ago}"
        case ev.ConfirmStop():
            allocs = ", ".join(event.allocs) or "all that is stopping"
            return f"Clients confirm the stop of {allocs}"
        case ev.ReportHealth():
            return f"Clients report {', '.join(event.allocs)} {'un' * (not event.healthy)}healthy"
        case ev.StopAlloc():
            return f"Stop allocation {event.alloc}"
        # Deployments
        case ev.Promote():
            return f"Promote the canaries of {event.job}"
        case ev.Pause():
            return f"{'Pause' if event.paused else 'Resume'} the deployment of {event.job}"
        case ev.FailDeployment():
            return f"Fail the deployment of {event.job}"
        # The cluster
        case ev.SetPreemption():
            return f"Preemption is on for {', '.join(event.types) or 'no'} jobs"
        case ev.Configure():
            switch = "on" if event.oversubscription else "off"
            limit = f", {event.node_limit} nodes are compared" if event.node_limit else ""
            algorithm = f"The algorithm is {event.algorithm}{limit}"
            return f"{algorithm}, and memory oversubscription is {switch}"
        case ev.GarbageCollect():
            return "Garbage is collected"
        case ev.RestartServer():
            return "The server restarts"
        case ev.Wait():
            return f"Time passes: {duration(event.seconds)}"
        case ev.Vary():
            release = f", as in Nomad {'.'.join(map(str, event.release))}" if event.release else ""
            choices = f"drawn by seed {event.seed}" if event.seed else "canonical"
            return f"Choices are {choices}{release}"
        case ev.Together():
            return f"All at once: {' | '.join(map(describe, event.events))}"
        # Elastic workloads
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


def _enforcing(versions_back: int | None) -> str:
    if versions_back is None:
        return ""
    age = f"of {plural(versions_back, 'version')} ago" if versions_back else "that it had before"
    return f", enforcing the index {age}"


def _job(job: model.JobSpec) -> str:
    settings = ", ".join(_settings(job, "id", "type", "groups"))
    groups = "; ".join(map(_group, job.groups))
    return f"{job.type} job {job.id}{f' ({settings})' if settings else ''} with {groups}"


def _group(group: model.Group) -> str:
    settings = _settings(group, "name", "tasks")
    if len(group.tasks) == 1:
        settings += _settings(group.tasks[0], "name")
    else:
        settings += (f"task {_task(task)}" for task in group.tasks)
    return f"group {group.name}{': ' if settings else ''}{', '.join(settings)}"


def _task(task: model.Task) -> str:
    settings = ", ".join(_settings(task, "name"))
    return f"{task.name} ({settings})" if settings else task.name


def _details(record: Any, *skipped: str) -> str:
    settings = ", ".join(_settings(record, *skipped))
    return f": {settings}" if settings else ""


def _settings(record: Any, *skipped: str) -> list[str]:
    """A phrase for each field that is away from its default."""
    return [
        _setting(it.name, value) for it, value in non_defaults(record) if it.name not in skipped
    ]


def _setting(name: str, value: Any) -> str:
    if name == "dynamic_ports":
        return f"dynamic ports {value[0]}-{value[1]}"
    if name == "overcommit":
        return f"overcommit {value[0]}/{value[1]}"
    if name == "cores" and isinstance(value, int):
        return plural(value, "core")
    if value is True or value in (model.Periodic(), model.Parameterized()):
        return name.replace("_", " ")
    if value is False or value == () or (is_dataclass(value) and not _value(value)):
        return f"no {name}"
    stem, _, suffix = name.rpartition("_")
    plain = f"{stem} {{}} {_UNITS[suffix]}" if stem and suffix in _UNITS else f"{name} {{}}"
    return _PHRASES.get(name, plain.replace("_", " ")).format(_value(value))


def _value(value: Any) -> str:
    if is_dataclass(value):
        phrase, told = _own_phrase(value)
        return ", ".join(filter(None, (phrase, *_settings(value, *told.split()))))
    if isinstance(value, tuple):
        separator = " " if all(isinstance(it, int) for it in value) else " and "
        return separator.join(map(_value, value))
    if isinstance(value, dict):
        return " ".join(f'{key}="{item}"' for key, item in value.items())
    return str(value)


def _own_phrase(it: object) -> tuple[str, str]:
    """For records that read better as a whole: the phrase, and the fields that it tells. Any other
    field follows it, in the usual way."""
    match it:
        case model.Affinity():
            phrase = f"{it.weight} for {it.attribute} {it.operator} {it.value}"
            return phrase, "weight attribute operator value"
        case model.Constraint():
            phrase = " ".join(filter(None, (it.attribute, it.operator, it.value)))
            return phrase, "attribute operator value"
        case model.Spread():
            shares = ", ".join(f"{each.value} {each.percent}%" for each in it.targets) or "evenly"
            return f"over {it.attribute} ({shares}, weight {it.weight})", "attribute targets weight"
        case model.DeviceAsk():
            terms = f" with {_value(it.constraints)}" if it.constraints else ""
            return f"{it.count} {it.name}{terms}", "count name constraints"
        case model.Device():
            sick = f", {' '.join(it.unhealthy)} unhealthy" if it.unhealthy else ""
            facts = "".join(f", {key} {value}" for key, value in it.attributes)
            phrase = f"{it.name} ({' '.join(it.instances)}{sick}{facts})"
            return phrase, "vendor type model instances unhealthy attributes"
        case model.Port():
            network = f" on {it.network}" if it.network != model.Port.network else ""
            sharing = " (ignore_collision)" if it.ignore_collision else ""
            phrase = f"{it.label}={it.static or 'dynamic'}{network}{sharing}"
            return phrase, "label static network ignore_collision"
        case model.HostNetwork():
            reserving = f" (reserving {_value(it.reserved_ports)})" if it.reserved_ports else ""
            return f"{it.name}={it.address}{reserving}", "name address reserved_ports"
        case model.VolumeAsk():
            return f"volume {it.source}", "source"
        case model.HostVolume():
            return f"volume {it.name}", "name"
        case model.CsiPlugin():
            return f"CSI plugin {it.name}", "name"
        case model.Reschedule():
            return _policy(it), "attempts unlimited interval_s delay_s delay_function max_delay_s"
        case _:
            return "", ""


def _policy(policy: model.Reschedule) -> str:
    if not policy.enabled:
        return "never rescheduled"
    terms = f"{plural(policy.attempts, 'time')} in {duration(policy.interval_s)}"
    if policy.unlimited:
        terms = "unlimited"
    if policy.delay_function != "constant":
        terms += f", {policy.delay_function} up to {duration(policy.max_delay_s)}"
    return f"rescheduled after {duration(policy.delay_s)} ({terms})"
