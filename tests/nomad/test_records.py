"""Nomad's records: how JSON is read by a schema, and what is written from one."""

import pytest

from allocheck.errors import InputError
from allocheck.nomad.inputs.jobs import submitted_job
from allocheck.nomad.records import jobs, nodes
from allocheck.nomad.records.base import job_id_in, namespace_of
from allocheck.nomad.records.parsing import parse
from allocheck.nomad.records.plans import Plan, read_planned
from allocheck.spec.model import Disconnect, Node, NodeSpec, Port, Reserved, Task, Update, split_id
from allocheck.spec.model.releases import LAST_KNOWN
from tests.builders import ALWAYS, job

TASK = {"Name": "main", "Driver": "exec"}


def test_null_and_empty_text_are_absent_and_keys_match_in_any_case():
    given = {"name": "main", "DRIVER": "exec", "KillTimeout": None, "Lifecycle": {"Hook": ""}}
    given["resources"] = {"memorymb": 64.0, "NUMA": None, "Devices": None}
    assert parse(jobs.Task, given, "file") == parse(
        jobs.Task, TASK | {"Resources": {"MemoryMB": 64}}, "file"
    )


def test_records_share_no_default():
    parse(jobs.Task, TASK, "file").constraints.append("mine")
    parse(jobs.Task, TASK, "file").env["mine"] = "too"
    fresh = parse(jobs.Task, TASK, "file")
    assert (fresh.constraints, fresh.env) == ([], {})


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"ID": ""}, "ID: it is missing"),
        ({"NodeResources": None}, "NodeResources: it is missing"),
        ({"ModifyIndex": "secret"}, "ModifyIndex: expected a whole number, not text"),
        ({"ModifyIndex": 2**63}, "ModifyIndex: the number is too large"),
        ({"Meta": {"rack": 1}}, "Meta.rack: expected text, not a whole number"),
        ({"NodeResources": {"Cpu": []}}, "NodeResources.Cpu: expected an object, not a list"),
        (
            {"NodeResources": {"Cpu": {"ReservableCpuCores": [0, 1.5]}}},
            "NodeResources.Cpu.ReservableCpuCores[1]: expected a whole number, not a number",
        ),
        ({"Drivers": "\ud800"}, "Drivers: the text holds half of a surrogate pair"),
    ],
)
def test_an_error_names_the_place_and_the_cause_but_no_text(given, message):
    with pytest.raises(InputError) as caught:
        parse(nodes.Node, {"ID": "a", "NodeResources": {}} | given, "file")
    assert str(caught.value) == f"file: {message}"


@pytest.mark.parametrize("version", [(1, 7, 7), LAST_KNOWN])
def test_a_job_reads_back_as_it_was_written(version):
    sent = job(
        tasks=(Task(cores=2, memory_max_mb=900), Task("side", lifecycle="prestart-sidecar")),
        ports=(Port("admin", 8080), Port("http")),
        reschedule=ALWAYS,
        update=Update(2, canary=1),
        disconnect=Disconnect(60),
    ).job
    record = parse(jobs.Job, jobs.job_payload(sent, "default", version), "test")
    assert jobs.read_job(record, sent.id).spec == sent


def test_a_node_reads_back_as_it_was_written_but_for_its_secret():
    sent = NodeSpec(
        "n1", reserved=Reserved(100, cores=(0,), ports=(22,)), meta={"rack": "a"}, id="a"
    )
    record = parse(nodes.Node, nodes.node_payload(sent, "a", "5ec2e7"), "test")
    assert nodes.read_node(record, round) == Node(**vars(sent))
    assert "5ec2e7" not in repr(record)


@pytest.mark.parametrize("base", ["default", "scenario-1"])
@pytest.mark.parametrize("job_id", ["web", "team::web", "default-team::web"])
def test_a_job_keeps_its_id_through_a_servers_namespace(base, job_id):
    assert job_id_in(namespace_of(job_id, base), split_id(job_id)[1], base) == job_id


def test_the_digest_that_captures_store_does_not_change():
    task = TASK | {
        "Config": {"port": 80},
        "Env": {"A": "b"},
        "Templates": [{"EmbeddedTmpl": "text", "DestPath": "local/a"}],
        "Artifacts": [{"GetterSource": "https://example.com/a"}],
    }
    group = {"Name": "app", "Tasks": [task], "Networks": [{}]}
    document = {"ID": "web", "Meta": {"k": "v"}, "TaskGroups": [group]}
    own = submitted_job(document, "file", LAST_KNOWN, "default")
    assert own.job.groups[0].tasks[0].config == "929b2853acfe"


def test_a_count_that_has_wrapped_round_is_read_and_left_to_the_rules():
    answer = {"Diff": {"TaskGroups": [{"Name": "app", "Updates": {"create": 2**64 - 1}}]}}
    assert read_planned(parse(Plan, answer, "answer"))["app"].create > 2**63
