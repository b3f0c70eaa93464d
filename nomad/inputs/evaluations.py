"""What a cluster's evaluations say of its jobs: which are being scheduled, and which are stuck."""

from collections.abc import Iterable

from allocheck.nomad.records.allocs import Alloc
from allocheck.nomad.records.base import NANOSECONDS
from allocheck.nomad.records.evaluations import Evaluation

# The deployment watcher answers a report after about a second, with nothing pending meanwhile.
_WATCHER_ACTS_S = 10
_RETRY = "failed-follow-up"


class Evaluations:
    """`busy`, `failed` and `caught_up` are those of a `Capture`."""

    def __init__(self, records: Iterable[Evaluation], allocs: Iterable[Alloc], now_s: int) -> None:
        self.timers: dict[str, int] = {}  # by evaluation
        self.busy: set[str] = set()
        last: dict[str, Evaluation] = {}  # of those that have run, by job
        for each in sorted(records, key=lambda it: it.modify_index):
            if each.status in ("complete", "failed"):
                last[each.job()] = each
            elif each.due_at and round(each.due_at) > now_s:
                self.timers[each.id] = round(each.due_at)
            # The retry of one that kept failing is no sign of progress.
            elif each.status == "pending" and each.triggered_by != _RETRY:
                self.busy.add(each.job())
        self.failed = {
            key: it.status_description or "no reason is given"
            for key, it in last.items()
            if it.status == "failed"
        }
        self.caught_up = set(last)
        for alloc in allocs:
            job_id = alloc.job()
            if job_id in last and alloc.modify_index < last[job_id].create_index:
                continue
            if alloc.desired != "run" or alloc.client in ("complete", "failed"):
                self.caught_up.discard(job_id)
            is_recent = now_s - alloc.modify_time_ns // NANOSECONDS < _WATCHER_ACTS_S
            if alloc.deployment_id and alloc.healthy is not None and is_recent:
                self.busy.add(job_id)
