"""What a server derives about a job: its deployments, and the summary of its allocations."""

from msgspec import field
from msgspec.structs import asdict

from allocheck.nomad.records.base import Clock, Record, Stored, job_id_in, to_spec, unix_time
from allocheck.spec import model

_NEVER = "0001"  # the year of Go's zero time


class DeploymentState(Record):
    wanted: int = field(name="DesiredTotal")
    canaries: int = field(name="DesiredCanaries")
    promoted: bool
    placed: int = field(name="PlacedAllocs")
    healthy: int = field(name="HealthyAllocs")
    unhealthy: int = field(name="UnhealthyAllocs")
    require_progress_by: str


class Deployment(Stored):
    status: str
    status_description: str
    job_create_index: int
    version: int = field(name="JobSpecModifyIndex")
    groups: dict[str, DeploymentState | None] = field(name="TaskGroups")


class Counts(Record):
    """Of a group's allocations, by client status."""

    pending: int = field(name="Starting")
    running: int
    complete: int
    failed: int
    lost: int
    unknown: int


class JobSummary(Stored):
    summary: dict[str, Counts]
    children: dict[str, int]


class JobStub(Stored):
    """A row of the list of jobs."""

    status: str
    job_modify_index: int
    job_summary: JobSummary

    def job(self, base: str = "default") -> str:
        return job_id_in(self.namespace, self.id, base)


def read_deployment(record: Deployment, job_id: str, clock: Clock) -> model.Deployment:
    groups = {name: _read_rollout(it, clock) for name, it in record.groups.items() if it}
    # One that waits for another region is as good as paused.
    is_plain = record.status in ("running", "failed", "successful", "cancelled")
    status = record.status if is_plain else "paused"
    said = record.status_description
    awaits = "automatic" if "automatic" in said else "manual" if "promotion" in said else "none"
    values = {"job": job_id, "groups": groups, "status": status, "awaits": awaits if said else None}
    return to_spec(model.Deployment, record, **values)


def _read_rollout(record: DeploymentState, clock: Clock) -> model.Rollout:
    by = record.require_progress_by
    deadline_at_s = clock(unix_time(by)) if by and not by.startswith(_NEVER) else None
    return to_spec(model.Rollout, record, deadline_at_s=deadline_at_s)


def read_status(stub: JobStub, waiting: bool) -> model.JobStatus:
    summary = {
        f"{group}/{status}": count
        for group, counts in stub.job_summary.summary.items()
        for status, count in asdict(counts).items()
        if count
    }
    children = {key.lower(): it for key, it in stub.job_summary.children.items() if it}
    return to_spec(model.JobStatus, stub, summary=summary, waiting=waiting, children=children)
