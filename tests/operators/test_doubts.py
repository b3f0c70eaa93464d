"""An answer that depends on what is not modelled says "cannot tell", and no other does."""

import json
from dataclasses import replace

import pytest

from allocheck.nomad.inputs.capture import NO_SETTINGS
from allocheck.nomad.inputs.jobs import submitted_job
from allocheck.operators.capture_file import format_capture
from allocheck.operators.explain import explain
from allocheck.operators.trials import expecting
from allocheck.spec.model import HostVolume, Reserved
from allocheck.spec.model.releases import LAST_KNOWN
from tests.operators.test_audit import captured, node, spec

DATA = {"Volumes": {"v": {"Type": "host", "Source": "data"}}}
BRIDGE = {"Networks": [{"Mode": "cni/mine"}]}
KNOWN = {"knows_volumes": True, "knows_networks": True}


def document(group=None, task=None, **fields):
    tasks = [{"Name": "main", "Driver": "exec", **(task or {})}]
    return {"ID": "web", "TaskGroups": [{"Name": "app", "Tasks": tasks, **(group or {})}], **fields}


def answer(job, *events, **fields):
    capture = captured(*events or [node("n1")], **KNOWN | fields)
    own = submitted_job(job, "file", LAST_KNOWN, "default").as_placed(capture)
    found = explain(expecting(capture, own), own.job.spec, runs=3, seed=0)
    return "; ".join(found.doubts) or found.placeable


def test_volumes_decide_unless_their_terms_are_unread():
    offering = node("n1", host_volumes=(HostVolume("data"),))
    assert (answer(document(DATA)), answer(document(DATA), offering)) == (False, True)
    assert "dynamic host" in answer(document(DATA), offering, unread_volumes=frozenset({"data"}))
    assert "too old" in answer(document(DATA), knows_volumes=False)
    assert answer(document(), offering, unread_volumes=frozenset({"data"})) is True


def test_a_network_mode_needs_a_node_that_has_it():
    having = node("n1", attributes={"network.mode.cni/mine": "1"})
    assert (answer(document(BRIDGE)), answer(document(BRIDGE), having)) == (False, True)
    assert "too old" in answer(document(BRIDGE), knows_networks=False)


@pytest.mark.parametrize(
    ("group", "task", "attributes"),
    [
        ({}, {"Vault": {"Cluster": "eu"}}, {"vault.eu.version": "1.15.0"}),
        ({"Services": [{"Name": "s", "Cluster": "eu"}]}, {}, {"consul.eu.version": "1.15.0"}),
        (
            {"Consul": {"Cluster": "eu"}},
            {"Services": [{"Name": "s"}]},
            {"consul.eu.version": "1.15.0"},
        ),
        ({"Consul": {"Partition": "p"}}, {}, {"consul.partition": "p"}),
    ],
)
def test_a_named_cluster_needs_a_node_that_has_it(group, task, attributes):
    usual = {"vault.version": "1.15.0", "consul.version": "1.15.0"}
    assert answer(document(group, task), node("n1", attributes=usual)) is False
    assert answer(document(group, task), node("n1", attributes=attributes)) is True


def test_a_task_network_is_certain_while_the_neighbours_leave_bandwidth():
    job = document(
        task={
            "Resources": {
                "Networks": [{"MBits": 400, "ReservedPorts": [{"Label": "a", "Value": 80}]}]
            }
        }
    )
    cluster, mbits = (node("n1"), spec("old")), {"node_mbits": {"n1": 1000}}
    assert answer(job, *cluster, **mbits, group_mbits={"old": {"app": 600}}) is True
    assert "bandwidth" in answer(job, *cluster, **mbits, group_mbits={"old": {"app": 601}})
    job["TaskGroups"][0]["Count"] = 2
    assert answer(job, *cluster, **mbits) is False


def test_what_a_neighbour_may_hold_matters_only_on_a_node_that_is_used():
    cluster = node("n1"), spec("old"), node("far", datacenter="dc2")
    job = document(Datacenters=["dc1"])
    assert answer(job, *cluster, max_allocs={"n1": 2}, unread_holders=frozenset({"far"})) is True
    assert "node_max_allocs" in answer(job, *cluster, max_allocs={"n1": 1})
    assert "is gone" in answer(job, *cluster, unread_holders=frozenset({"n1"}))


def test_a_snapshots_missing_settings_matter_only_if_preemption_would_turn_the_answer():
    def beside(priority):
        return answer(
            document(), node("n1"), spec("old", 1, 900, priority=priority), caveats=(NO_SETTINGS,)
        )

    assert beside(50) is False and "--preemption" in beside(10)


def test_a_fault_of_the_release_matters_only_if_it_would_turn_the_answer():
    def asking(cpu, version):
        job = document(task={"Resources": {"CPU": cpu}})
        return answer(job, node("n1", reserved=Reserved(cpu_mhz=1000)), version=version)

    assert asking(2000, (1, 7, 7)) is asking(2001, (1, 9, 7)) is True
    assert "a fault of this release" in asking(2001, (1, 7, 7))


def test_the_first_line_and_the_json_say_so(cli, tmp_path):
    (tmp_path / "c.json").write_text(format_capture(replace(captured(node("n1")), **KNOWN)))
    (tmp_path / "numa.json").write_text(
        json.dumps(document(task={"Resources": {"NUMA": {"Affinity": "require"}}}))
    )
    done = cli("explain", "numa.json", "--snapshot", "c.json", "--json")
    assert done.err.startswith("web: cannot tell whether it can be placed. It depends on NUMA")
    assert (done.status, done.json["certain"], done.json["placeable"]) == (0, False, True)
