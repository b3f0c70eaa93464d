from dataclasses import replace

import pytest

from allocheck.checks.explore.interleaved import Interleaved
from allocheck.checks.explore.profiles import PROFILES, PROFILES_BY_NAME
from allocheck.checks.explore.run import explore
from allocheck.checks.explore.search import Search, every_outcome
from allocheck.checks.explore.sequential import Sequential
from allocheck.checks.explore.symmetry import Keys
from allocheck.checks.planted import FAULTS
from allocheck.checks.targets.choice import TargetChoice
from allocheck.spec.model import events as ev
from tests.conftest import NIGHTLY, nightly_only


def explored(name, *faults, **bounds):
    return explore(
        replace(PROFILES_BY_NAME[name], **bounds), TargetChoice(faults=faults), lambda: True
    )


def test_every_way_of_choosing_is_taken_once_and_the_canonical_one_first():
    def move(choose):
        node = choose("node", ["a", "b"])
        return node, choose("port", iter([1, 2, 3] if node == "a" else [9]))

    assert [result for result, _ in every_outcome(move)] == [("a", 1), ("a", 2), ("a", 3), ("b", 9)]


# A change of these counts is a change of the spec, of a profile, or of what counts as one state.
STATES_AT_DEPTH_2 = {
    "ports": 42,
    "cores": 224,
    "constraints": 63,
    "preemption": 75,
    "system": 56,
    "ledger": 22,
    "rivals": 39,
    "rollout": 30,
    "interleaving": 280,
}


@pytest.mark.parametrize("name", [profile.name for profile in PROFILES])
def test_each_profile_is_clean(name):
    result = explored(name, depth=2)
    assert (result.findings, result.complete, result.states) == ([], True, STATES_AT_DEPTH_2[name])


@pytest.mark.parametrize("name", ["cores", "constraints", "preemption", "system", "interleaving"])
def test_symmetry_reduction_loses_nothing(name):
    profile, canonical = PROFILES_BY_NAME[name], Keys()
    model = Interleaved if profile.interleaved else Sequential
    depth = 3 if name == "system" or (NIGHTLY and name != "cores") else 2
    reduced, seen = Search(model(profile, canonical), depth), set()

    class Unreduced(model):
        def key(self, state):
            seen.add(model(profile, canonical).key(state))
            return super().key(state)

    assert (
        Search(Unreduced(profile, Keys(reduced=False)), depth).run().states > reduced.run().states
    )
    assert seen == set(reduced.numbers)


@pytest.mark.parametrize(
    ("fault", "profile", "events"),
    [
        ("port-inflation", "preemption", 5),
        ("core-reassignment", "cores", 4),
        ("distinct-property-reschedule", "constraints", 4),
        ("speculative-commit", "system", 4),
        ("forced-minimum", "ledger", 3),
    ],
)
def test_a_named_fault_is_caught_by_a_shortest_scenario(fault, profile, events):
    findings = [it for it in explored(profile, fault).findings if not it.violation.is_disagreement]
    assert [(len(it.events), it.reproduced) for it in findings] == [(events, 1)]
    shallower = events - PROFILES_BY_NAME[profile].nodes - 1
    assert all(
        it.violation.is_disagreement for it in explored(profile, fault, depth=shallower).findings
    )


def test_a_cycle_is_shown_as_a_prefix_and_a_loop():
    [finding] = explored("rivals", "equals-evict", depth=3).findings
    assert finding.violation.rule == FAULTS["equals-evict"].rule
    prefix = int(finding.violation.observed.split()[2].rstrip(","))
    assert {type(event).__name__ for event in finding.events[prefix:]} == {"ConfirmStop"}
    keys = Keys()
    assert keys.of(finding.clusters[prefix]) == keys.of(finding.clusters[-1])


@pytest.mark.parametrize(
    ("rule", "name", "nodes"),
    [
        ("constraints.suitable-node", "constraints", 1),
        ("constraints.distinct-property", "constraints", 2),
        ("preemption.outranked", "preemption", 1),
        pytest.param("preemption.needed", "preemption", 1, marks=nightly_only),
    ],
)
def test_what_the_applier_does_not_check_does_not_survive_interleaving(rule, name, nodes):
    profile = replace(PROFILES_BY_NAME[name], nodes=nodes)
    # Only the events that these races need, to keep this quick.
    events = [it for it in profile.events if isinstance(it, ev.SetPreemption | ev.SetMeta)]
    events.append(ev.SetPreemption(()))
    result = Search(Interleaved(replace(profile, events=events), Keys(), [rule]), 5).run()
    assert [violation.rule for violation, _ in result.counterexamples.values()] == [rule]


def test_an_applier_that_checks_nothing_is_caught_only_by_interleaving(monkeypatch):
    monkeypatch.setattr("allocheck.spec.reference.commit._accepts", lambda *_: True)
    assert explored("preemption", depth=3).findings == []
    [finding] = explored("interleaving").findings
    assert any("the applier takes the plan" in line for line in finding.trace)


def test_a_counterexample_replays_with_its_choices(cli):
    done = cli("explore", "--profile", "cores", "--fault", "core-reassignment", "--json")
    [finding] = [it for it in done.json["findings"] if it["rule"] == "cores.kept-in-place"]
    assert (done.status, done.json["complete"]) == (1, False)
    assert cli("replay", finding["id"], "--fault", "core-reassignment").status == 1
    assert cli("replay", finding["id"]).status == 0


def test_a_small_graph_is_exported(cli, tmp_path):
    done = cli("explore", "--profile", "ledger", "--depth", 2, "--graph", "g.dot", "--json")
    assert (done.status, done.json["complete"]) == (0, True)
    assert done.json["states"] == STATES_AT_DEPTH_2["ledger"]
    assert '0 -> 1 [label="Run service job web' in (tmp_path / "g.dot").read_text()


def test_running_out_of_time_is_not_a_pass(cli):
    done = cli("explore", "--profile", "deep", "--limit", "0.001", "--json")
    assert (done.status, done.json["complete"]) == (2, False)
