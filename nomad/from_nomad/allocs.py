"""Allocation records."""

from collections.abc import Mapping

from allocheck.nomad.from_nomad.common import Clock, lifecycle_of, ports_of, unix_time
from allocheck.nomad.to_nomad import NANOSECONDS
from allocheck.nomad.wire import Json
from allocheck.spec.model import (
    Alloc,
    Attempt,
    Deployment,
    DeviceGrant,
    Grant,
    Job,
    PortGrant,
    TaskGrant,
    replace,
)
from allocheck.spec.model.constants import SCORE_ONE
from allocheck.spec.model.releases import Release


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


def with_promotion(alloc: Alloc, deployments: Mapping[str, Deployment]) -> Alloc:
    """A promotion clears the flag only on the canaries that are live and healthy."""
    deployment = deployments.get(alloc.deployment or "") if alloc.canary else None
    rollout = deployment.groups.get(alloc.group) if deployment else None
    return replace(alloc, canary=False) if rollout and rollout.promoted else alloc


def with_succession(allocs: dict[str, Alloc], release: Release) -> dict[str, Alloc]:
    replaced = {alloc.previous for alloc in allocs.values()}
    for alloc in allocs.values():
        # A halted deployment may reschedule a failed one in place of a lost one, with no stop.
        # It does that only to one that is due, so one that still waits for a timer keeps its slot.
        is_left = (alloc.client, alloc.desired) == ("failed", "run") and not alloc.job.per_node
        is_due = alloc.follow_up_at_s is None or alloc.forced
        if ((is_left and is_due) or alloc.client == "unknown") and alloc.id in replaced:
            allocs[alloc.id] = replace(alloc, superseded=True)
        ended = (alloc.job.type, alloc.desired, alloc.client) == ("batch", "stop", "complete")
        # Older releases replace migrated batch work only until its client says that it has ended.
        if (
            ended
            and not release.retires_drained_batch
            and alloc.migration != "none"
            and alloc.id not in replaced
        ):
            allocs[alloc.id] = replace(alloc, migration="retire")
    return allocs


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
    of_tasks = [
        PortGrant(f"{name}.{port['Label']}", network["IP"], port["Value"])
        for name, task in resources["Tasks"].items()
        for network in task.get("Networks") or ()
        for port in ports_of(network)
    ]
    # A server lists the ports of task networks among the group's too.
    twice = {(port.address, port.number) for port in of_tasks}
    ports = [PortGrant(it["Label"], it["HostIP"], it["Value"]) for it in shared["Ports"] or ()]
    ports = [port for port in ports if (port.address, port.number) not in twice] + of_tasks
    return Grant(tasks, shared["DiskMB"], tuple(ports))
