"""`what-if`: what is stranded, why, and what would house it."""

from dataclasses import replace

import pytest

from allocheck.nomad.inputs.capture import Capture
from allocheck.operators import sharing
from allocheck.operators.capture_file import format_capture
from allocheck.operators.explain import explain
from allocheck.operators.remedies import Remedy
from allocheck.operators.subjects import copies
from allocheck.operators.survey import Reason, Survey
from allocheck.operators.what_if import Loss, Preparation, WhatIf
from allocheck.spec.model import Constraint, Node, Port, Update
from allocheck.spec.model import events as ev
from tests.operators.test_audit import ONE_A_RACK, captured, generated, node, spec


def outcomes(capture, *jobs, lost=(), added=(), runs=1):
    what_if = WhatIf(capture, Preparation(tuple(added), tuple(map(ev.RunJob, jobs))))
    return what_if.cases([Loss("", lost)], runs, seed=0)[0].outcomes


def test_losses_that_are_shared_among_processes_give_the_same_cases(monkeypatch):
    monkeypatch.setattr(sharing, "_LEAST_ALLOCS", 0)
    monkeypatch.setattr(sharing, "cores", lambda: 2)
    cluster = max(generated(10), key=lambda it: (len(it.nodes), len(it.allocs)))
    what_if, ticks = WhatIf(Capture(cluster), Preparation()), []
    losses = [Loss(name, (name,)) for name in cluster.nodes]
    shared = sharing.shared_cases(what_if, losses, 3, 0, lambda: ticks.append(1))
    assert shared == what_if.cases(losses, 3, 0)
    assert len(ticks) == 3 * len(losses) > 3


def test_a_trial_leaves_no_trace():
    big = ev.RunJob(spec("big", 3, 600, priority=99, datacenters=("*",)))
    for cluster in generated(40):
        what_if, (first, *rest) = (
            WhatIf(Capture(cluster), Preparation((Node("new"),), (big,))),
            cluster.nodes,
        )
        before, loss = what_if._state.snapshot(), Loss("", (first,), tuple(rest[:1]))
        one, again = what_if.cases([loss, loss], runs=2, seed=0)
        assert [(it.unplaced, it.runs) for it in one.outcomes] == [
            (it.unplaced, it.runs) for it in again.outcomes
        ]
        assert what_if._state.snapshot() == replace(before, refusals=what_if._state.refusals)


def test_chance_gives_several_outcomes_which_add_up():
    evicting = ev.SetPreemption(("service",))
    one, two = (spec(it, 1, 600, priority=10) for it in ("one", "two"))
    [outcome] = outcomes(
        captured(node("a"), one, node("b"), two, evicting), spec("top", 1, 600, priority=90)
    )
    assert (outcome.preempted, outcome.unplaced) == ({"one.app": 1}, {"one.app": 1})
    one, two = (spec(it, 1, 450, priority=10) for it in ("one", "two"))
    found = outcomes(
        captured(node("a"), one, two, evicting), spec("top", 1, 500, priority=90), runs=20
    )
    assert {name for it in found for name in it.preempted} == {"one.app", "two.app"}
    assert sum(it.runs for it in found) == 20


def test_a_rollout_is_followed_to_its_end():
    old = spec("web", 3, group={"update": Update(1, canary=1)})
    capture = captured(node("n1"), old, ev.ReportHealth(tuple(f"web.app[{n}]" for n in range(3))))
    [outcome] = outcomes(capture, ev.edited(old, ev.UpdateTask("web", "app", config="v2")))
    assert [(it.origin, it.destination) for it in outcome.moves] == [("n1", "n1")] * 3


def test_it_says_why_and_the_fewest_copies_do_house_the_work():
    capture = captured(
        node("big", memory_mb=3000),
        spec("web", 5, 600),
        node("small", memory_mb=500),
        node("mid", memory_mb=1300),
    )
    [outcome] = outcomes(capture, lost=("big",))
    assert outcome.why == {
        "web.app": [
            Reason("too little memory", 2, "small", "needs 600 MB, 500 free"),
            Reason("down", 1, "big", "it is down"),
        ]
    }
    assert (outcome.unplaced, outcome.remedies) == ({"web.app": 3}, [Remedy("big", 1, ["web.app"])])


@pytest.mark.parametrize("ports", [(), (Port("http", 80),)])
def test_one_copy_fewer_is_not_enough(ports):
    web, lost = spec("web", 7, 400, {"ports": ports}), ("n0", "n1", "n2", "n3")
    capture = captured(*(node(f"n{it}") for it in range(7 if ports else 5)), web)
    [outcome] = outcomes(capture, lost=lost)
    [remedy] = outcome.remedies
    assert remedy.node not in lost
    for count in (remedy.copies, remedy.copies - 1):
        added = copies(capture.cluster.nodes[remedy.node], count, ())
        [mended] = outcomes(capture, lost=lost, added=added)
        assert bool(mended.unplaced) == (count < remedy.copies)


def test_work_that_needs_different_nodes_gets_a_remedy_each_and_some_gets_none():
    def needs(name, attribute, value):
        return spec(name, 1, 900, constraints=(Constraint(attribute, "=", value),))

    capture = captured(
        node("a", node_class="a"), node("b", node_class="b"), node("c"),
        needs("one", "${node.class}", "a"), needs("two", "${node.class}", "b"),
        needs("own", "${node.unique.name}", "c"),
    )  # fmt: skip
    [outcome] = outcomes(capture, lost=("a", "b", "c"))
    assert outcome.remedies == [Remedy("a", 1, ["one.app"]), Remedy("b", 1, ["two.app"])]


@pytest.mark.parametrize(("priority", "count"), [(50, 2), (49, 1)])
def test_the_copies_leave_room_for_work_that_would_get_to_them_first(priority, count):
    capture = captured(node("n1"), spec("web", 1, 900), spec("old", 1, 900, priority=priority))
    [outcome] = outcomes(capture, lost=("n1",))
    assert outcome.remedies == [Remedy("n1", count, ["web.app"])]


def test_a_copy_must_bring_a_value_that_a_distinct_property_has_free():
    racks = [node(f"n{it}", meta={"rack": it}) for it in "abcde"]
    [outcome] = outcomes(captured(*racks, spec("db", 5, constraints=(ONE_A_RACK,))), lost=("ne",))
    assert outcome.remedies == [Remedy("ne", 1, ["db.app"])]


def test_the_counted_reasons_are_explains():
    for cluster in generated(60):
        survey = Survey(cluster)
        for job, group in [(it, group) for it in cluster.jobs.values() for group in it.groups]:
            verdicts = {it.node: it for it in survey.verdicts(job, group)}
            reasons = survey.reasons(job, group, cluster.nodes.values())
            assert sum(it.nodes for it in reasons) == len(cluster.nodes)
            assert all(
                (it.reason, it.detail) == (verdicts[it.node].reason, verdicts[it.node].detail)
                for it in reasons
            )


def test_a_run_that_samples_places_what_the_best_of_all_does_where_order_cannot_matter():
    for cluster in generated(60):
        for job in (it for it in cluster.jobs.values() if not it.is_parent):
            one = replace(job.groups[0], count=1)
            probe = replace(job.spec, id="probe", groups=(one,))
            assert (
                explain(Capture(cluster), probe, runs=3, seed=0).placed_in in (0, 3) or job.per_node
            )


def test_strict_fails_on_stranded_work_and_on_doubt(cli, tmp_path):
    def status(*events, **fields):
        (tmp_path / "c.json").write_text(format_capture(captured(*events, **fields)))
        return cli("what-if", "--snapshot", "c.json", "--each", "node", "--strict")

    assert status(node("a"), node("b"), spec("web", 1, 600)).status == 0
    stranded = status(node("a"), node("b"), spec("web", 2, 600))
    assert stranded.status == 1 and "1 copy of b would house all of it" in stranded.out
    doubtful = status(node("a"), node("b"), spec("web"), not_modelled={"web": ("NUMA",)})
    assert doubtful.status == 2 and "cannot tell" in doubtful.out.splitlines()[0]
