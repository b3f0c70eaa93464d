"""The planted faults apply, leave no trace, and are caught."""

from contextlib import closing
from functools import partial
from itertools import permutations
from pathlib import Path

import pytest

from allocheck.checks.judge import Judge
from allocheck.checks.planted import FAULTS, patches_of
from allocheck.checks.planted.patches import Patch, patched
from allocheck.checks.rules import RULES
from allocheck.checks.targets.choice import TargetChoice
from allocheck.fuzz.engines.play import play_generated
from allocheck.fuzz.generator import generate
from allocheck.fuzz.generator.source import RandomSource
from allocheck.impl.ledger import change_granted
from allocheck.impl.predicates import in_scope
from allocheck.impl.scheduler import Implementation
from allocheck.spec.model.constants import TIMER_LATE_S
from allocheck.spec.model.events import Wait
from allocheck.triage.scenario_file import read_scenario
from tests.conftest import nightly_only

NAMED = (
    "port-inflation",
    "core-reassignment",
    "distinct-property-reschedule",
    "speculative-commit",
    "forced-minimum",
)


def scenario_of(name):
    return read_scenario(Path(__file__).parents[1] / "planted" / f"{name}.json")


def test_every_family_has_a_fault():
    assert {it.rule.partition(".")[0] for it in FAULTS.values()} == {it.family for it in RULES}
    assert len(FAULTS) >= 25 and set(NAMED) <= set(FAULTS)


# `equals-evict` breaks no rule in any one step: see test_explore.py.
@pytest.mark.parametrize("name", [name for name in FAULTS if name != "equals-evict"])
def test_it_breaks_its_rule_on_a_scenario_that_is_clean_without_it(name):
    """The random engine found each of these; finding them again would take minutes."""
    events = scenario_of(name)
    assert TargetChoice().open().play(events).violations == []
    with closing(TargetChoice(faults=(name,)).open()) as judge:
        assert FAULTS[name].rule in {each.rule for each in judge.play(events).violations}


@nightly_only
@pytest.mark.parametrize("name", NAMED)
def test_the_random_engine_catches_a_named_one_under_its_rule(name):
    with closing(TargetChoice(faults=(name,)).open()) as judge:
        runs = (play_generated(judge, RandomSource(1, number)) for number in range(2000))
        assert any(each.rule == FAULTS[name].rule for run in runs for each in run.violations)


def test_upstreams_forced_minimum_fault_and_its_removal():
    """Total 10, node reserved 7, workload 4, last permit 4, factor 2, request 8."""
    with patched(FAULTS["forced-minimum"].patches):
        assert 4 + change_granted(10 - 7, 4, 8, 2, 4) == 8
    assert 4 + change_granted(10 - 7, 4, 8, 2, 4) == 6


def test_planting_a_fault_twice_makes_its_mistake_once():
    with patched(patches_of(["forced-minimum"])):
        with patched(patches_of(["forced-minimum"])):
            assert change_granted(0, 4, 20, 1, 4) == 4
        assert change_granted(0, 4, 20, 1, 4) == 4
    assert change_granted(0, 4, 20, 1, 4) == 0


def test_a_cached_function_cannot_be_patched():
    """Its cache would mix the real answers with the faulty ones."""
    with pytest.raises(TypeError, match="not a plain function"), patched([Patch(in_scope, max)]):
        pass


def functions_of(name):
    return {patch.function for patch in FAULTS[name].patches}


@pytest.mark.parametrize(
    "names", [it for it in permutations(FAULTS, 2) if functions_of(it[0]) & functions_of(it[1])]
)
def test_faults_in_one_function_do_not_hide_each_other(names):
    for name in set(names) - {"equals-evict"}:
        with patched(patches_of(names)), closing(Judge(Implementation())) as judge:
            together = judge.play(scenario_of(name))
        assert together.clusters[-1] != TargetChoice().open().play(together.events).clusters[-1]


def test_two_faults_under_one_rule_give_two_findings(cli):
    faults = "reserved-memory-ignored,disk-unchecked"
    aim = "--features", "reserved", "--rules", "capacity", "--engine", "random"
    done = cli(
        "fuzz", "--fault", faults, *aim, "--steps", 2000, "--seed", 1, "--workers", 1, "--json"
    )
    found = [it for it in done.json["findings"] if it["rule"] == "capacity.fits"]
    assert {"memory", "disk"} <= {it["summary"].split(" to give")[0].split()[-1] for it in found}
    assert done.status == 1


@nightly_only
def test_the_matrix_has_a_cell_for_each_engine(cli):
    pytest.importorskip("atheris")
    done = cli("faults", "--fault", "forced-minimum", "--limit", "5m", "--json")
    assert done.status == 0
    rules = {it["engine"]: it["rule"] for it in done.json["catches"]}
    assert rules == dict.fromkeys(
        ("random", "hypothesis", "atheris", "explore", "prove"), "elastic.grant"
    )
    assert all(it["events"] <= 8 for it in done.json["catches"] if it["engine"] != "prove")


def test_only_a_wait_past_the_rules_slack_shows_a_timer_that_rings_late():
    """With no reference to disagree with, as on a real server."""
    always = partial(generate, always=("timers", "reschedule"))
    with patched(FAULTS["timers-ring-late"].patches):
        target = Implementation()
        target.features = frozenset({"timers", "reschedule", "failures"})
        runs = (play_generated(Judge(target), RandomSource(1, it), always) for it in range(200))
        run = next(it for it in runs if it.violations)
        *events, wait = run.events[: run.violations[0].step + 1]
        assert (run.violations[0].rule, type(wait)) == ("progress.wakes", Wait)
        assert Judge(target).play([*events, Wait(wait.seconds - TIMER_LATE_S)]).violations == []
