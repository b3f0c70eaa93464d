"""`audit`, `explain` and `what-if`, on captured clusters."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from allocheck.checks.judge import Judge
from allocheck.checks.planted import FAULTS
from allocheck.checks.targets.choice import TargetChoice
from allocheck.fuzz.engines.play import play_generated
from allocheck.fuzz.generator.source import RandomSource
from allocheck.impl.scheduler import Implementation
from allocheck.nomad.features import features_of
from allocheck.nomad.inputs.capture import Capture
from allocheck.nomad.inputs.evaluations import Evaluations
from allocheck.nomad.records.evaluations import Evaluation
from allocheck.nomad.records.parsing import parse
from allocheck.operators.audit import audit
from allocheck.operators.capture_file import format_capture, parse_capture
from allocheck.operators.explain import explain
from allocheck.operators.simulation import Simulation
from allocheck.spec.model import (
    Constraint,
    Group,
    JobSpec,
    Node,
    NodeSpec,
    Port,
    Reserved,
    Task,
)
from allocheck.spec.model import events as ev
from allocheck.spec.model.releases import LAST_KNOWN
from allocheck.triage.scenario_file import read_scenario

ROOT = Path(__file__).parents[2]
EXAMPLE = ("--snapshot", ROOT / "examples" / "cluster.json")
LEAVE_WORK_MISSING = {
    it.name
    for it in FAULTS.values()
    if it.rule in ("progress.placed", "progress.wakes", "system.every-node")
}
ONE_A_RACK = Constraint("${meta.rack}", "distinct_property")


def node(name, **fields):
    return ev.AddNode(NodeSpec(name, **fields))


def spec(name, count=1, memory_mb=100, group=None, **fields):
    return JobSpec(
        name, (Group("app", count, (Task(memory_mb=memory_mb),), **group or {}),), **fields
    )


def captured(*events, fault=(), **fields):
    """With nodes that have not changed since they joined."""
    judge = TargetChoice(faults=fault).open()
    events = [ev.RunJob(it) if isinstance(it, JobSpec) else it for it in events]
    cluster = judge.play(events).clusters[-1]
    judge.close()
    return Capture(cluster, **{"changed_in": dict.fromkeys(cluster.nodes, 0), **fields})


def remarks(capture):
    return [(it.violation.rule, bool(it.excuse)) for it in audit(capture)]


def generated(count):
    target = Implementation()
    target.features = features_of(LAST_KNOWN)
    return (play_generated(Judge(target), RandomSource(5, it)).clusters[-1] for it in range(count))


def test_lawful_clusters_give_no_finding_and_survive_a_capture_and_a_load():
    for cluster in generated(100):
        capture = Capture(cluster)
        assert [it for it in audit(capture) if not it.excuse] == []
        assert parse_capture(format_capture(capture), "file") == capture
        loaded = Simulation(cluster).state.snapshot()
        assert (loaded.allocs, loaded.statuses) == (cluster.allocs, cluster.statuses)


@pytest.mark.parametrize(
    ("fault", "rule", "events"),
    [
        ("reserved-memory-ignored", "capacity.fits",
         [node("n1", reserved=Reserved(memory_mb=500)), spec("web", 1, 800)]),
        ("return-wakes-nothing", "progress.placed",
         [node("n1"), ev.NodeDown("n1"), spec("web"), ev.NodeUp("n1")]),
        ("system-ignores-eligibility", "system.every-node",
         [node("n1"), ev.SetEligible("n1", False), spec("log", type="system"),
          ev.SetEligible("n1", True)]),
        ("batch-never-lost", "progress.lost",
         [node("n1"), spec("etl", type="batch"), ev.NodeDown("n1")]),
        ("removed-group-stays", "count.at-most",
         [node("n1"), spec("web"), ev.AddGroup("web", Group("aux")), ev.RemoveGroup("web", "app")]),
    ],
)  # fmt: skip
def test_a_fault_is_found_in_the_state_that_it_leaves(fault, rule, events):
    assert remarks(captured(*events, fault=(fault,))) == [(rule, False)]
    assert remarks(captured(*events)) == []


@pytest.mark.parametrize("fault", sorted(LEAVE_WORK_MISSING))
def test_missing_work_is_found_where_a_planted_fault_left_it(fault):
    events = read_scenario(ROOT / "tests" / "planted" / f"{fault}.json")
    capture = captured(*events, fault=(fault,))
    if fault in ("victim-forgotten", "restart-forgets-blocked"):  # which end with no room
        nodes = capture.cluster.nodes
        nodes = {**nodes, "spare": replace(nodes.get("n1", Node("n1")), name="spare")}
        capture = replace(capture, cluster=replace(capture.cluster, nodes=nodes))
    found = {rule for rule, is_note in remarks(capture) if not is_note}
    assert found & {"progress.placed", "progress.wakes", "system.every-node"}
    assert all(is_note for _, is_note in remarks(captured(*events)))


def test_what_ended_by_itself_is_missing_once_its_job_has_been_evaluated_since():
    for kind in ("service", "system"):
        ended = [node("n1"), spec("web", type=kind), ev.Report(("web.app[0]",), "complete")]
        assert [is_note for _, is_note in remarks(captured(*ended))] == [True]
        evaluated = captured(*ended, caught_up=frozenset({"web"}))
        assert [is_note for _, is_note in remarks(evaluated)] == [False]


def evaluation(index, status, **fields):
    record = {"ID": f"e{index}", "JobID": "web", "Status": status, "ModifyIndex": index, **fields}
    return parse(Evaluation, record, "test")


GAVE_UP = evaluation(2, "failed", StatusDescription="maximum attempts reached (5)")
PANICKED = evaluation(2, "failed", StatusDescription="evaluation reached delivery limit (3)")


@pytest.mark.parametrize(
    ("records", "said"),
    [
        (
            [evaluation(1, "complete"), GAVE_UP, evaluation(3, "blocked")],
            [("evaluation.plan-attempts", False)],
        ),
        (
            [PANICKED, evaluation(3, "pending", TriggeredBy="failed-follow-up")],
            [("evaluation.no-panic", False)],
        ),
        ([GAVE_UP, evaluation(3, "pending")], [("evaluation.plan-attempts", True)]),
        ([GAVE_UP, evaluation(3, "complete")], []),
    ],
)
def test_a_last_evaluation_that_failed_is_a_finding(records, said):
    read = Evaluations(records, [], now_s=0)
    capture = captured(node("n1"), spec("web"), failed=read.failed, busy=frozenset(read.busy))
    assert remarks(capture) == said
    assert parse_capture(format_capture(capture), "file") == capture


def test_what_can_be_legal_is_a_note():
    racks = [node(name, meta={"rack": name}) for name in "ab"]
    moved = captured(
        *racks, spec("web", 2, constraints=(ONE_A_RACK,)), ev.SetMeta("b", "rack", "a")
    )
    assert remarks(moved) == [("constraints.distinct-property", False)]
    changed = replace(moved, changed_in={"a": 0, "b": moved.cluster.commits})
    assert remarks(changed) == [("constraints.distinct-property", True)]

    stuck = [node("n1"), ev.NodeDown("n1"), spec("web"), ev.NodeUp("n1")]
    for doubt in ({"busy": frozenset({"web"})}, {"not_modelled": {"web": ("volumes",)}}):
        capture = captured(*stuck, fault=("return-wakes-nothing",), **doubt)
        assert remarks(capture) == [("progress.placed", True)]


def test_each_node_gives_its_exact_reason():
    http = {"ports": (Port("http", 8080),)}
    capture = captured(
        node("taken"), spec("old", group=http), node("small", memory_mb=300), node("free"),
        node("far", datacenter="dc2"), node("off"), ev.SetEligible("off", False),
    )  # fmt: skip
    explanation = explain(capture, spec("web", 1, 512, http), runs=3, seed=0)
    assert {it.node: (it.reason, it.detail) for it in explanation.groups[0].verdicts} == {
        "free": ("fits", "4000 MHz and 1000 MB free"),
        "taken": ("port taken", "port 8080 held by old.app[0]"),
        "small": ("too little memory", "needs 512 MB, 300 free"),
        "far": ("datacenter", "it is in dc2, not dc1"),
        "off": ("ineligible", "it is ineligible"),
    }
    assert (explanation.placeable, explanation.groups[0].more) == (True, 0)
    assert not explain(capture, spec("web", 2, 512, http), runs=3, seed=0).placeable
    assert explain(capture, spec("web", 2, 450), runs=1, seed=0).groups[0].more == 2


def test_the_example_can_be_tried_at_once(cli, tmp_path):
    done = cli("audit", *EXAMPLE, "--json")
    assert done.status == 1
    resembled = {name for it in done.json["findings"] for name in it["resembles"]}
    assert resembled == {"port-inflation", "distinct-property-reschedule"}
    assert max(len(it["allocations"]) for it in done.json["findings"]) == 2

    done = cli("explain", "web", *EXAMPLE)
    assert done.status == 0 and "port 8080 held by web.app[" in done.out
    done = cli("explain", ROOT / "examples/jobs/regions.json", *EXAMPLE, "--json")
    assert done.json["placeable"] is False

    done = cli("what-if", "--each", "datacenter", *EXAMPLE, "--json")
    assert [it["change"] for it in done.json["cases"]] == [f"lose datacenter=dc{n}" for n in (1, 2)]
    done = cli("what-if", "--add", "n3=3", "--drain", "n3", "--scale", "web=4", *EXAMPLE, "--json")
    moves = done.json["cases"][0]["outcomes"][0]["moves"]
    assert any(it["origin"] == "n3" and it["destination"] for it in moves)
    assert {"name": "logs.app[0]", "origin": None, "destination": "n3+3"} in moves


def test_the_released_capture_opens_whole_and_is_never_overwritten_unasked(cli, tmp_path):
    sample = ROOT / "tests/samples/capture-1.json"
    assert cli("capture", "copy.json", "--snapshot", sample).status == 0
    assert json.loads((tmp_path / "copy.json").read_text()) == json.loads(sample.read_text())
    assert "--force" in cli("capture", "copy.json", "--snapshot", sample).err


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("what-if", "--lose", "n9", *EXAMPLE), "--lose n9: no one node"),
        (("what-if", "--each", "meta.zone", *EXAMPLE), "no node has meta.zone"),
        (("what-if", "--scale", "wb.app=2", *EXAMPLE), "did you mean web.app?"),
        (("what-if", *EXAMPLE), "what if what?"),
        (("explain", "wbe", *EXAMPLE), "no such file, and no such job"),
        (("audit", "--snapshot", ROOT / "examples/scenario.json"), "unknown format"),
        (("audit", "--snapshot", ROOT / "README.md"), "not a snapshot"),
        (("audit", "--address", "nomad:4646"), "the address must be like"),
    ],
)
def test_a_mistake_is_named(cli, words, message):
    done = cli(*words)
    assert done.status == 2 and message in done.err


def test_the_order_of_a_captures_keys_does_not_matter(cli, tmp_path):
    document = json.loads(EXAMPLE[1].read_text())
    for part in ("nodes", "jobs", "allocs"):
        document["cluster"][part] = dict(reversed(document["cluster"][part].items()))
    (tmp_path / "reversed.json").write_text(json.dumps(document))
    assert cli("audit", "--snapshot", "reversed.json", "--json") == cli("audit", *EXAMPLE, "--json")
