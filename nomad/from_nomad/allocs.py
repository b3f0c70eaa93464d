"""Allocation records."""

from collections.abc import Mapping

from allocheck.nomad.from_nomad.common import Clock, lifecycle_of, unix_time
from allocheck.nomad.to_nomad import NANOSECONDS
from allocheck.nomad.wire import Json
from allocheck.spec.cluster import (
    Alloc,
    Attempt,
    DeviceGrant,
    Grant,
    PortGrant,
    TaskGrant,
)
from allocheck.spec.constants import SCORE_ONE
from allocheck.spec.jobs import (
    Job,
)


def read_alloc(record: Json, job: Job, node_names: Mapping[str, str], clock: Clock) -> Alloc:
    finished = [state["FinishedAt"] for state in (record.get("TaskStates") or {}).values()]
    failed_at = max((unix_time(it) for it in finished if it), default=record["ModifyTime"] / 1e9)
    events = (record.get("RescheduleTracker") or {}).get("Events") or ()
    stopped = record["DesiredStatus"] != "run"
    wishes, health = record.get("DesiredTransition") or {}, record.get("DeploymentStatus") or {}
    silences = [it["Time"] for it in record.get("AllocStates") or () if it["Value"] == "unknown"]
    unknown = record["ClientStatus"] == "unknown"
    if unknown and silences:
        failed_at = unix_time(silences[-1])
    scores = (record.get("Metrics") or {}).get("ScoreMetaData") or ()
    retired = wishes.get("MigrateDisablePlacement")
    return Alloc(
        id=record["ID"],
        job=job,
        group=record["TaskGroup"],
        index=int(record["Name"].rpartition("[")[2].rstrip("]")),
        node=node_names[record["NodeID"]],
        grant=_grant(record["AllocatedResources"]),
        desired=record["DesiredStatus"],
        client=record["ClientStatus"],
        placed_in=record["CreateIndex"],
        stopped_in=record["AllocModifyIndex"] if stopped else None,
        previous=record.get("PreviousAllocation") or None,
        victims=tuple(sorted(set(record.get("PreemptedAllocations") or ()))),
        attempts=tuple(
            Attempt(
                clock(event["RescheduleTime"] / NANOSECONDS),
                event["Delay"] // NANOSECONDS,
                node_names.get(event["PrevNodeID"], ""),
            )
            for event in events
        ),
        failed_at_s=clock(failed_at) if unknown or record["ClientStatus"] == "failed" else None,
        forced=bool(wishes.get("ForceReschedule")),
        deployment=record.get("DeploymentID") or None,
        canary=bool(health.get("Canary")),
        healthy=health.get("Healthy"),
        migration="none" if not wishes.get("Migrate") else "retire" if retired else "replace",
        was_unknown=bool(silences),
        score=round(SCORE_ONE * max((it["NormScore"] for it in scores), default=0)),
    )


def awaits_room(record: Json) -> bool:
    """Whether it failed, and its replacement could not be placed."""
    note = (record.get("RescheduleTracker") or {}).get("LastReschedule")
    return note == "no placement" and not record.get("NextAllocation")


def _grant(resources: Json) -> Grant:
    tasks = tuple(
        TaskGrant(
            name,
            task["Cpu"]["CpuShares"],
            task["Memory"]["MemoryMB"],
            tuple(task["Cpu"].get("ReservedCores") or ()),
            lifecycle_of((resources.get("TaskLifecycles") or {}).get(name)),
            tuple(
                DeviceGrant("{Vendor}/{Type}/{Name}".format_map(it), tuple(sorted(it["DeviceIDs"])))
                for it in task.get("Devices") or ()
            ),
            task["Memory"].get("MemoryMaxMB", 0),
        )
        for name, task in resources["Tasks"].items()
    )
    shared = resources["Shared"]
    ports = tuple(PortGrant(it["Label"], it["HostIP"], it["Value"]) for it in shared["Ports"] or ())
    return Grant(tasks, shared["DiskMB"], ports)
