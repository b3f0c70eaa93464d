"""When a server counts as being at rest."""

import json

import pytest

from allocheck.nomad.driver.rest import RestWatcher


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
