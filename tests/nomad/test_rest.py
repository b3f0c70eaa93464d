"""When a server counts as being at rest."""

import json

import pytest

from allocheck.nomad.driver.rest import RestWatcher, Stalled


class IdleServer:
    index = 1

    def __init__(self, evaluation):
        self.evaluation, self.markers = evaluation, 0

    def fetch(self, method, path, body, **query):
        return json.dumps([self.evaluation]).encode()

    def get(self, path, **query):
        return {"Status": "complete"}

    def call(self, method, path, body):
        self.markers += 1
        return {"EvalID": "marker", "EvalCreateIndex": 1}


@pytest.mark.parametrize(
    ("status", "trigger", "node", "markers"),
    [
        ("blocked", "queued-allocs", "", 1),
        ("canceled", "queued-allocs", "n1", 1),
        ("canceled", "queued-allocs", "", 0),
        ("canceled", "node-update", "n1", 0),
        ("complete", "queued-allocs", "n1", 0),
    ],
)
def test_a_marker_follows_each_evaluation_that_can_still_wake(status, trigger, node, markers):
    server = IdleServer({"Status": status, "TriggeredBy": trigger, "NodeID": node})
    RestWatcher(server, ["default"], lambda: False).wait()
    assert server.markers == markers


class SlowServer(IdleServer):
    """Its evaluation ends after so many answers. If it is busy, it commits before each."""

    def __init__(self, answers, is_busy):
        super().__init__({"Status": "pending", "TriggeredBy": "job-register", "JobID": "web"})
        self.answers, self.is_busy = answers, is_busy

    def fetch(self, method, path, body, **query):
        self.answers, self.index = self.answers - 1, self.index + self.is_busy
        return super().fetch(method, path, body, **query) if self.answers else b"[]"


def test_an_evaluation_that_stays_pending_on_a_server_that_answers_is_a_stall():
    with pytest.raises(Stalled, match="the job-register evaluation of web"):
        RestWatcher(SlowServer(100, is_busy=False), ["default"], lambda: False).wait()


@pytest.mark.parametrize(("is_busy", "is_small"), [(True, True), (False, False)])
def test_a_server_that_commits_or_has_a_large_cluster_is_waited_for(is_busy, is_small):
    watcher = RestWatcher(SlowServer(100, is_busy), ["default"], lambda: False)
    assert watcher.wait(is_small=is_small) == []
