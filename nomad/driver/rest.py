"""Waiting for a server to come to rest.

"No evaluation is pending" is not rest: a blocked one wakes asynchronously, and reads `blocked`
until it ends. So while any is blocked, a marker evaluation of the lowest priority is sent after
it. The server has one scheduler, so once the marker is done, all that was awake has run.
"""

import time
from collections.abc import Callable

from allocheck.errors import TargetError
from allocheck.nomad.driver.queries import listed
from allocheck.nomad.records.evaluations import Evaluation
from allocheck.nomad.records.jobs import job_payload
from allocheck.nomad.wire import Http
from allocheck.spec.model import Group, JobSpec
from allocheck.spec.model.releases import LAST_KNOWN

MARKER_PREFIX = "marker-"
_TIMEOUT_S = 30
_OTHERS_FINISH_S = 0.05  # of several schedulers, another may be at work when the marker is done
_HOUSEKEEPING_S = 0.5  # likewise, for a garbage collection
_POLL = "100ms"  # how long a blocking query waits before the log is looked at again
# By the timeout, more commits than this mean a loop; fewer mean a machine that is too slow.
_COMMITS_OF_A_LOOP = 1000
# A server that answers this many blocking queries has had the CPU for any small evaluation. They
# also outlast the 5 s for which a superseded one may read `pending`, until it is reaped.
_POLLS_OF_A_STALL = 80


class Restless(Exception):
    """The scheduler is still committing, long after the event."""


class Stalled(Exception):
    """The server keeps answering, but an evaluation that is due gets no further."""


class RestWatcher:
    def __init__(self, http: Http, namespaces: list[str], in_trouble: Callable[[], bool]) -> None:
        """`namespaces` may grow."""
        self._http, self._namespaces, self._in_trouble = http, namespaces, in_trouble
        marker = JobSpec(MARKER_PREFIX + namespaces[0], (Group("none", count=0),), priority=1)
        self._marker = {"Job": job_payload(marker, "default", LAST_KNOWN)}  # all releases take it

    def evaluations(self) -> list[Evaluation]:
        return listed(self._http, Evaluation, "evaluations", self._namespaces)

    def wait(self, *, concurrent: bool = False, is_small: bool = True) -> list[Evaluation]:
        """The evaluations, at rest or as soon as the scheduler is in trouble. Only on a cluster
        that `is_small` can a stall be told from a long evaluation."""
        http, deadline = self._http, time.monotonic() + _TIMEOUT_S
        evaluations = self.evaluations()
        first_index, idle_polls = http.index, 0
        while not self._in_trouble():
            if time.monotonic() > deadline:
                if http.index - first_index > _COMMITS_OF_A_LOOP:
                    raise Restless
                raise TargetError(f"Nomad made no progress for {_TIMEOUT_S} s")
            if runnable := next(filter(_is_runnable, evaluations), None):
                if is_small and idle_polls >= _POLLS_OF_A_STALL:
                    raise Stalled(f"the {runnable.triggered_by} evaluation of {runnable.job_id}")
                query = {"index": http.index, "wait": _POLL}
                evaluations = listed(http, Evaluation, "evaluations", [runnable.namespace], **query)
                idle_polls = idle_polls + 1 if http.index == query["index"] else 0
                if len(self._namespaces) > 1:
                    evaluations = self.evaluations()
            elif not any(map(_may_wake, evaluations)):
                break
            elif self._marker_passes(deadline):
                time.sleep(_OTHERS_FINISH_S * concurrent)
                earlier, evaluations = evaluations, self.evaluations()
                if earlier == evaluations:
                    break
        return evaluations

    def flush(self, *, concurrent: bool) -> None:
        """Wait for what the server has queued for itself, which no list shows."""
        self._marker_passes(time.monotonic() + _TIMEOUT_S)
        time.sleep(_HOUSEKEEPING_S * concurrent)

    def _marker_passes(self, deadline: float) -> bool:
        answer = self._http.call("POST", "jobs", self._marker)
        path, index = f"evaluation/{answer['EvalID']}", answer["EvalCreateIndex"]
        while time.monotonic() < deadline and not self._in_trouble():
            if self._http.get(path, index=index, wait=_POLL)["Status"] != "pending":
                return True
        return False


def _may_wake(evaluation: Evaluation) -> bool:
    """One that was blocked for a node can still wake for it after it has been cancelled."""
    is_for_node = evaluation.triggered_by == "queued-allocs" and evaluation.node_id
    return evaluation.status in (("blocked", "canceled") if is_for_node else ("blocked",))


def _is_runnable(evaluation: Evaluation) -> bool:
    return evaluation.status == "pending" and (evaluation.due_at or 0) <= time.time()
