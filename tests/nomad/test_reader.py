"""What the reader makes of a server's evaluations."""

import json
from dataclasses import replace

import pytest

from allocheck.nomad.driver.queries import listed
from allocheck.nomad.driver.reader import Reader, _with_collected
from allocheck.nomad.records.evaluations import Evaluation
from allocheck.spec.model import Cluster
from allocheck.spec.model import events as ev
from tests.builders import job, node, play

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
    found = Reader(server, ["default"])._incidents(Cluster(), after, evaluations, set())
    assert [it.kind for it in found] == kinds


@pytest.mark.parametrize(("stored", "kinds"), [({"old"}, []), ({"other"}, ["dangling"])])
def test_an_evaluation_may_name_the_stored_deployment_of_a_purged_job(stored, kinds):
    server = Server(
        {"JobID": "web", "Type": "service", "Status": "complete", "DeploymentID": "old"}
        | {"CreateIndex": CREATED, "ModifyIndex": CREATED + 3}
    )
    after = Cluster(jobs={"web": replace(play(job()).jobs["web"], created=CREATED)})
    evaluations = listed(server, Evaluation, "evaluations", ["default"])
    found = Reader(server, ["default"])._incidents(Cluster(), after, evaluations, stored)
    assert [it.kind for it in found] == kinds


@pytest.mark.parametrize(
    ("earlier", "marks"),
    [
        ("new", [True]),  # purged and run again in earlier steps
        ("none", [True]),  # run again in the collection's burst
        ("old", []),  # purged and run again in this step, so the purge may have taken it
    ],
)
def test_a_purged_jobs_allocation_is_collected_beside_a_new_job_of_its_id(earlier, marks):
    old = play(node(), job())
    new = play(node(), job(), ev.StopJob("web", purge=True), job()).jobs
    before = replace(old, jobs={"new": new, "none": {}, "old": old.jobs}[earlier])
    assert [it.collected for it in _with_collected(before, new, {}).values()] == marks
