"""What the reader makes of a server's evaluations."""

import json
from dataclasses import replace

import pytest

from allocheck.nomad.driver.queries import listed
from allocheck.nomad.driver.reader import Reader
from allocheck.nomad.records.evaluations import Evaluation
from allocheck.spec.model import Cluster
from tests.builders import job, play

CREATED = 20


class Server:
    def __init__(self, evaluation):
        self.evaluation = evaluation

    def fetch(self, method, path, body, **query):
        return json.dumps([self.evaluation]).encode()


@pytest.mark.parametrize(
    ("status", "snapshot", "kinds"),
    [
        ("canceled", CREATED - 5, []),  # of an earlier job: collected, and then stored again
        ("canceled", CREATED, ["wrong-scheduler"]),
        ("complete", CREATED + 1, ["wrong-scheduler"]),
        ("canceled", 0, ["wrong-scheduler"]),  # made for this job, with the wrong type
    ],
)
def test_an_evaluation_with_a_snapshot_older_than_the_job_did_not_serve_it(status, snapshot, kinds):
    server = Server(
        {"JobID": "web", "Type": "system", "Status": status, "SnapshotIndex": snapshot}
        | {"CreateIndex": CREATED + 3, "ModifyIndex": CREATED + 3}
    )
    after = Cluster(jobs={"web": replace(play(job()).jobs["web"], created=CREATED)})
    evaluations = listed(server, Evaluation, "evaluations", ["default"])
    found = Reader(server, ["default"])._incidents(Cluster(), after, evaluations)
    assert [it.kind for it in found] == kinds
