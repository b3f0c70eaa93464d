"""Job records."""

from allocheck.nomad.from_nomad.common import lifecycle_of, ports_of
from allocheck.nomad.to_nomad import CONFIG_KEY, NANOSECONDS
from allocheck.nomad.wire import Json
from allocheck.spec.model import (
    Affinity,
    Constraint,
    DeviceAsk,
    Disconnect,
    Group,
    Job,
    Port,
    Reschedule,
    Share,
    Spread,
    Task,
    Update,
)


def read_job(record: Json, job_id: str) -> Job:
    per_node = record["Type"] in ("system", "sysbatch")
    return Job(
        id=job_id,
        groups=tuple(_group(group, per_node) for group in record["TaskGroups"]),
        type=record["Type"],
        priority=record["Priority"],
        datacenters=tuple(record["Datacenters"]),
        constraints=_constraints(record),
        version=record["JobModifyIndex"],
        stopped=record["Stop"],
        created=record["CreateIndex"],
        pool=record.get("NodePool") or "default",
        affinities=_affinities(record),
        spreads=_spreads(record),
        all_at_once=record["AllAtOnce"],
    )


def _group(record: Json, per_node: bool) -> Group:
    ports = ports_of((record["Networks"] or [{}])[0])
    for task in record["Tasks"]:
        for network in task["Resources"].get("Networks") or ():
            ports += [it | {"Label": f"{task['Name']}.{it['Label']}"} for it in ports_of(network)]
    return Group(
        name=record["Name"],
        count=record["Count"] or 0,
        tasks=tuple(_task(task) for task in record["Tasks"]),
        disk_mb=record["EphemeralDisk"]["SizeMB"],
        ports=tuple(
            Port(
                it["Label"], it.get("Value", 0), it["HostNetwork"], it.get("IgnoreCollision", False)
            )
            for it in ports
        ),
        constraints=_constraints(record),
        reschedule=Reschedule() if per_node else _reschedule(record["ReschedulePolicy"] or {}),
        update=_update(record.get("Update") or {}),
        migrate_parallel=(record.get("Migrate") or {}).get("MaxParallel") or 1,
        disconnect=_disconnect(record),
        sticky=record["EphemeralDisk"]["Sticky"] or record["EphemeralDisk"]["Migrate"],
        affinities=_affinities(record),
        spreads=_spreads(record),
    )


def _task(record: Json) -> Task:
    resources = record["Resources"]
    return Task(
        name=record["Name"],
        cpu_mhz=Task.cpu_mhz if resources["Cores"] else resources["CPU"] or 0,
        cores=resources["Cores"] or 0,
        memory_mb=resources["MemoryMB"] or 0,
        driver=record["Driver"],
        constraints=_constraints(record),
        config=record["Config"][CONFIG_KEY],
        kill_timeout_s=record["KillTimeout"] // NANOSECONDS,
        lifecycle=lifecycle_of(record["Lifecycle"]),
        memory_max_mb=resources.get("MemoryMaxMB") or 0,
        devices=tuple(
            DeviceAsk(it["Name"], it["Count"], _constraints(it))
            for it in resources["Devices"] or ()
        ),
        affinities=_affinities(record),
    )


def _update(record: Json) -> Update:
    if not record.get("MaxParallel"):
        return Update()
    return Update(
        record["MaxParallel"],
        record["Canary"] or 0,
        bool(record["AutoPromote"]),
        bool(record["AutoRevert"]),
        (record["ProgressDeadline"] or 0) // NANOSECONDS,
    )


def _disconnect(group: Json) -> Disconnect:
    block = group.get("Disconnect") or {}
    lost_after_s = (block.get("LostAfter") or group.get("MaxClientDisconnect") or 0) // NANOSECONDS
    if not lost_after_s:
        return Disconnect()
    return Disconnect(
        lost_after_s, block.get("Replace") is not False, block.get("Reconcile") or "best_score"
    )


def _affinities(record: Json) -> tuple[Affinity, ...]:
    listed = record["Affinities"] or ()
    return tuple(
        Affinity(it["LTarget"], it["Operand"], it["RTarget"], it["Weight"]) for it in listed
    )


def _spreads(record: Json) -> tuple[Spread, ...]:
    return tuple(
        Spread(
            each["Attribute"],
            each["Weight"],
            tuple(Share(it["Value"], it["Percent"]) for it in each["SpreadTarget"] or ()),
        )
        for each in record["Spreads"] or ()
    )


def _reschedule(record: Json) -> Reschedule:
    return Reschedule(
        attempts=record.get("Attempts") or 0,
        unlimited=bool(record.get("Unlimited")),
        interval_s=(record.get("Interval") or 0) // NANOSECONDS,
        delay_s=(record.get("Delay") or 0) // NANOSECONDS,
        delay_function=record.get("DelayFunction") or "constant",
        max_delay_s=(record.get("MaxDelay") or 0) // NANOSECONDS,
    )


def _constraints(record: Json) -> tuple[Constraint, ...]:
    listed = record["Constraints"] or ()
    return tuple(Constraint(each["LTarget"], each["Operand"], each["RTarget"]) for each in listed)
