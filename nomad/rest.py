"""Waiting for a server to come to rest.

"No evaluation is pending" is not rest: a blocked one wakes asynchronously, and reads `blocked`
until it ends. So while any is blocked, a marker evaluation of the lowest priority is sent after
it. The server has one scheduler, so once the marker is done, all that was awake has run.
"""

import time
from collections.abc import Callable

from allocheck.errors import TargetError
from allocheck.nomad.from_nomad import unix_time
from allocheck.nomad.to_nomad import job_payload
from allocheck.nomad.wire import Http, Json
from allocheck.spec.model import Group, JobSpec

MARKER_PREFIX = "marker-"
_TIMEOUT_S = 30
_OTHERS_FINISH_S = 0.05  # of several schedulers, another may be at work when the marker is done
_POLL = "100ms"  # how long a blocking query waits before the log is looked at again
# By the timeout, more commits than this mean a loop; fewer mean a machine that is too slow.
_COMMITS_OF_A_LOOP = 1000


class Restless(Exception):
    """The scheduler is still committing, long after the event."""


class RestWatcher:
    def __init__(self, http: Http, namespaces: list[str], in_trouble: Callable[[], bool]) -> None:
        """`namespaces` may grow."""
        self._http, self._namespaces, self._in_trouble = http, namespaces, in_trouble
        self._marker = JobSpec(MARKER_PREFIX + namespaces[0], (Group("none", count=0),), priority=1)

    def evaluations(self) -> list[Json]:
        return [
            it for each in self._namespaces for it in self._http.get("evaluations", namespace=each)
        ]

    def wait(self, *, concurrent: bool = False) -> list[Json]:
        """The evaluations, at rest or as soon as the scheduler is in trouble."""
        http, deadline = self._http, time.monotonic() + _TIMEOUT_S
        evaluations = self.evaluations()
        first_index = http.index
        while not self._in_trouble():
            if time.monotonic() > deadline:
                if http.index - first_index > _COMMITS_OF_A_LOOP:
                    raise Restless
                raise TargetError(f"Nomad made no progress for {_TIMEOUT_S} s")
            if runnable := next(filter(_is_runnable, evaluations), None):
                query = {"namespace": runnable["Namespace"], "index": http.index, "wait": _POLL}
                evaluations = http.get("evaluations", **query)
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

    def _marker_passes(self, deadline: float) -> bool:
        http = self._http
        evaluation = http.call("POST", "jobs", {"Job": job_payload(self._marker, "default")})
        path = f"evaluation/{evaluation['EvalID']}"
        while time.monotonic() < deadline and not self._in_trouble():
            if (
                http.get(path, index=evaluation["EvalCreateIndex"], wait=_POLL)["Status"]
                != "pending"
            ):
                return True
        return False


def _may_wake(evaluation: Json) -> bool:
    """One that was blocked for a node can still wake for it after it has been cancelled."""
    is_for_node = evaluation["TriggeredBy"] == "queued-allocs" and evaluation.get("NodeID")
    return evaluation["Status"] in (("blocked", "canceled") if is_for_node else ("blocked",))


def _is_runnable(evaluation: Json) -> bool:
    wait_until = evaluation.get("WaitUntil")
    return evaluation["Status"] == "pending" and not (
        wait_until and unix_time(wait_until) > time.time()
    )
