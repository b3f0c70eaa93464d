"""Operators' commands, on jobs that launch others or mount volumes."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from allocheck.nomad.inputs.capture import Capture
from allocheck.nomad.inputs.jobs import submitted_job
from allocheck.operators.capture_file import format_capture
from allocheck.spec.model import Disconnect, HostVolume, Job, Node, NodeSpec, Periodic
from allocheck.spec.model.releases import LAST_KNOWN
from tests.builders import CSI_NODE, csi_volume, job, node, play
from tests.conftest import nightly_only
from tests.operators.test_what_if import outcomes

OLD_CAPTURE = Path(__file__).parents[1] / "samples" / "capture-1.json"
TASKS = [{"Name": "main", "Driver": "exec", "Resources": {"CPU": 100, "MemoryMB": 100}}]
DATA = {"data": {"Type": "host", "Source": "data"}}


def job_file(volumes=None, **fields):
    group = {"Name": "app", "Tasks": TASKS, "Volumes": volumes}
    return {"Job": {"ID": "etl", "Type": "batch", "TaskGroups": [group], **fields}}


@pytest.fixture
def run(cli, tmp_path):
    def with_files(command, document, *events):
        (tmp_path / "job.json").write_text(json.dumps(document))
        capture = Capture(play(*events), knows_volumes=True)
        (tmp_path / "cluster.json").write_text(format_capture(capture))
        return cli(*command.split(), "--json")

    return with_files


def test_a_periodic_job_that_is_switched_off_is_still_a_parent():
    document = job_file(Periodic={"Enabled": False})
    assert submitted_job(document, "file", LAST_KNOWN, "default").job.is_parent


def test_a_parent_that_is_run_stands_for_one_launch(run):
    done = run("what-if --snapshot cluster.json --run job.json", job_file(Periodic={}), node())
    assert done.json["not_modelled"] == {"etl": ["more than one launch"]}
    assert "all is placed" in done.err


def test_a_parent_cannot_be_scaled(run):
    parent = job("etl", type="batch", periodic=Periodic())
    done = run("what-if --snapshot cluster.json --scale etl=2", {}, node(), parent)
    assert done.status == 2 and "runs by itself" in done.json["error"]


@pytest.mark.parametrize("snapshot", ["", "--snapshot cluster.json"])
def test_a_parent_with_a_volume_is_placed_when_it_is_fuzzed(run, snapshot):
    command = f"fuzz --job job.json {snapshot} --fault spread-packs --steps 40 --workers 1 --seed 1"
    host = node(host_volumes=(HostVolume("data"),))
    done = run(command, job_file(DATA, ParameterizedJob={}), host)
    assert (done.status, done.json["findings"]) == (0, [])


def test_only_a_capture_that_holds_volumes_can_lack_one(run):
    done = run("explain --snapshot cluster.json job.json", job_file(DATA), node())
    assert "lacks the volume data" in done.err
    done = run(f"explain --snapshot {OLD_CAPTURE} job.json", job_file(DATA))
    assert "lacks the volume" not in done.err
    assert "too old" in done.json["not_modelled"]["etl"][0]


@nightly_only
def test_a_job_with_a_csi_volume_is_explained_and_fuzzed(run):
    ask = {"Type": "csi", "Source": "disk", "AccessMode": "single-node-writer"}
    document, explain = job_file({"disk": ask}), "explain --snapshot cluster.json job.json"
    assert "disk is not registered" in run(explain, document, CSI_NODE).err
    done = run(explain, document, CSI_NODE, csi_volume())
    assert (done.status, done.json["not_modelled"]) == (0, {})
    done = run("fuzz --job job.json --fault spread-packs --steps 40 --workers 1 --seed 1", document)
    assert (done.status, done.json["findings"]) == (0, [])


def test_a_loss_settles_past_stop_on_client_after():
    waiting = job(disconnect=Disconnect(stop_on_client_after_s=60))
    [outcome] = outcomes(Capture(play(node("n1"), waiting, node("n2"))), lost=("n1",))
    assert not outcome.unplaced


def test_the_first_releases_fields_keep_their_positions():
    assert Job("web", (), "service", 50, ("dc1",), (), "default", (), (), False, 7).version == 7
    first = list(vars(NodeSpec("n1")).values())[:20]
    assert Node(*first, "down") == replace(Node("n1"), status="down")
