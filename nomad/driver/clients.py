"""What virtual clients say about their allocations, in the words of real ones."""

import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing

from allocheck.nomad.wire import Json, Rpc, go_time
from allocheck.spec.model import Alloc, Lifecycle

_METHOD = "Node.UpdateAlloc"
# A server takes 100 connections from one address. More nodes than this report in several rounds.
_MOST_AT_ONCE = 50


class Clients:
    def __init__(self, rpc_port: int) -> None:
        self._port = rpc_port
        self._started_at: dict[str, float] = {}

    def update(self, alloc: Alloc, status: str, ago_s: int, healthy: bool | None) -> Json:
        """All that a client knows of an allocation: the server overwrites the task states."""
        now = time.time()
        if status == "failed" and alloc.deployment and alloc.healthy is None:
            healthy = False
        if status != "pending":
            self._started_at.setdefault(alloc.id, now)
        started = min(self._started_at.get(alloc.id, now), now - ago_s)
        return {
            "ID": alloc.id,
            "ClientStatus": status,
            "TaskStates": {
                task.name: _task_state(task.lifecycle, status, started, now - ago_s)
                for task in alloc.grant.tasks
            },
            "DeploymentStatus": None
            if healthy is None
            else {"Healthy": healthy, "Timestamp": go_time(now)},
        }

    def report(self, by_secret: Mapping[str, Sequence[Json]]) -> int:
        """Each node makes its own call, all at once. Gives the number of commits, which is one
        for each connection on all but old releases."""
        calls, commits = list(by_secret.items()), set[int]()
        for first in range(0, len(calls), _MOST_AT_ONCE):
            with ExitStack() as stack:
                waiting = []
                for secret, updates in calls[first : first + _MOST_AT_ONCE]:
                    waiting.append(stack.enter_context(closing(Rpc(self._port))))
                    waiting[-1].send(_METHOD, secret, {"Alloc": updates})
                commits.update(each.answer(_METHOD) for each in waiting)
        return len(commits)


def _task_state(lifecycle: Lifecycle, status: str, started: float, ended: float) -> Json:
    if status == "pending" or (status, lifecycle) == ("running", "poststop"):
        return {"State": "pending"}
    if status == "running" and lifecycle != "prestart":
        return {"State": "running", "StartedAt": go_time(started)}
    return {
        "State": "dead",
        "Failed": status == "failed" and lifecycle == "main",
        "StartedAt": go_time(started),
        "FinishedAt": go_time(started if status == "running" else ended),
    }
