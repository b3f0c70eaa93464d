"""What a cluster's evaluations say of its jobs: which are being scheduled, and which are stuck."""

from collections.abc import Iterable

from allocheck.nomad.from_nomad import is_blocked, unix_time
from allocheck.nomad.wire import Json
from allocheck.spec.model import join_id

# The deployment watcher answers a report after about a second, with nothing pending meanwhile.
_WATCHER_ACTS_S = 10
_RETRY = "failed-follow-up"


class Evaluations:
    def __init__(self, records: Iterable[Json], allocs: Iterable[Json], now_s: int) -> None:
        self.timers: dict[str, int] = {}  # by evaluation
        self.busy: set[str] = set()
        self._by_job: dict[str, list[Json]] = {}
        last: dict[str, Json] = {}  # of those that have run
        for each in sorted(records, key=lambda it: it["ModifyIndex"]):
            job_id = job_id_of(each)
            self._by_job.setdefault(job_id, []).append(each)
            at_s = round(unix_time(each["WaitUntil"])) if each["WaitUntil"] else 0
            if each["Status"] in ("complete", "failed"):
                last[job_id] = each
            elif each["Status"] == "pending" and at_s > now_s:
                self.timers[each["ID"]] = at_s
            # The retry of one that kept failing is no sign of progress.
            elif each["Status"] == "pending" and each["TriggeredBy"] != _RETRY:
                self.busy.add(job_id)
        self.failed = {
            key: it["StatusDescription"] or "no reason is given"
            for key, it in last.items()
            if it["Status"] == "failed"
        }
        self.caught_up = set(last)
        for alloc in allocs:
            job_id = job_id_of(alloc)
            if job_id in last and alloc["ModifyIndex"] < last[job_id]["CreateIndex"]:
                continue
            if alloc["DesiredStatus"] != "run" or alloc["ClientStatus"] in ("complete", "failed"):
                self.caught_up.discard(job_id)
            has_verdict = (alloc["DeploymentStatus"] or {}).get("Healthy") is not None
            is_recent = now_s - alloc["ModifyTime"] // 10**9 < _WATCHER_ACTS_S
            if alloc["DeploymentID"] and has_verdict and is_recent:
                self.busy.add(job_id)

    def is_blocked(self, job_id: str) -> bool:
        return is_blocked(self._by_job.get(job_id, ()))


def job_id_of(record: Json, key: str = "JobID") -> str:
    return join_id(record["Namespace"], record[key])
