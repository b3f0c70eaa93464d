"""Deployments, job summaries, settings, and the failures that evaluations report."""

from collections.abc import Sequence
from typing import Any

from allocheck.nomad.calls import PREEMPTION_SWITCHES
from allocheck.nomad.from_nomad.common import Clock, unix_time
from allocheck.nomad.wire import Json
from allocheck.spec.model import Deployment, JobStatus, Rollout

_SUMMARY_COLUMNS = {
    "Starting": "pending", "Running": "running", "Complete": "complete", "Failed": "failed",
    "Lost": "lost", "Unknown": "unknown",
}  # fmt: skip
_DIMENSIONS = {"port": "ports", "network": "ports", "device": "devices", "core": "cores"}


def read_deployment(record: Json, job_id: str, clock: Clock) -> Deployment:
    rollouts = {
        name: Rollout(
            wanted=it["DesiredTotal"],
            canaries=it["DesiredCanaries"],
            promoted=it["Promoted"],
            placed=it["PlacedAllocs"],
            healthy=it["HealthyAllocs"],
            unhealthy=it["UnhealthyAllocs"],
            deadline_at_s=clock(unix_time(by))
            if (by := it["RequireProgressBy"]) and by[:4] != "0001"
            else None,
        )
        for name, it in (record["TaskGroups"] or {}).items()
        if it
    }
    return Deployment(
        record["ID"], job_id, record["JobSpecModifyIndex"], rollouts, record["Status"]
    )


def read_status(stub: Json, waiting: bool) -> JobStatus:
    groups = (stub.get("JobSummary") or {}).get("Summary") or {}
    summary = {
        f"{group}/{status}": counts[column]
        for group, counts in groups.items()
        for column, status in _SUMMARY_COLUMNS.items()
        if counts.get(column)
    }
    return JobStatus(stub["Status"], summary, waiting)


def read_settings(record: Json) -> dict[str, Any]:
    """The scheduler's configuration, as fields of a cluster."""
    switches = record["PreemptionConfig"]
    return {
        "preemption": frozenset(k for k, it in PREEMPTION_SWITCHES.items() if switches.get(it)),
        "algorithm": "spread" if record["SchedulerAlgorithm"] == "spread" else "binpack",
        "oversubscription": record["MemoryOversubscriptionEnabled"],
    }


def read_refusal(evaluation: Json) -> dict[str, frozenset[str]]:
    """By group, the resources that it names."""
    return {
        group: frozenset(
            next((word for text, word in _DIMENSIONS.items() if text in dimension), dimension)
            for dimension in metrics.get("DimensionExhausted") or ()
        )
        for group, metrics in (evaluation.get("FailedTGAllocs") or {}).items()
    }


def is_blocked(evaluations: Sequence[Json]) -> bool:
    """Of one job. A later success ends the tracking of a blocked evaluation, but not its status."""
    succeeded = (
        it for it in evaluations if it["Status"] == "complete" and not it.get("FailedTGAllocs")
    )
    since = max((each["ModifyIndex"] for each in succeeded), default=0)
    return any(each["Status"] == "blocked" and each["CreateIndex"] > since for each in evaluations)
