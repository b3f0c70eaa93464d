"""Each contract is confirmed, and none is vacuous: a mutant of its function refutes it."""

import inspect
import subprocess
import sys

import pytest

from allocheck.checks.contracts import CONTRACTS
from allocheck.checks.contracts.base import Contract
from allocheck.checks.contracts.prover import prove
from allocheck.checks.planted.patches import Patch, patched
from allocheck.checks.targets.choice import TargetChoice
from tests.checks.contract_mutants import MUTANTS
from tests.conftest import nightly_only

pytest.importorskip("crosshair")
PATIENCE_S = 600  # never reached: each ends when its paths run out

SLOW = {
    "dynamic-ports-are-counted-exactly",
    "a-value-takes-up-to-its-limit",
    "a-group-ends-at-its-count",
    "tasks-get-the-lowest-free-cores",
    "victims-suffice-and-are-all-needed",
    "a-static-port-is-exclusive",
    "a-groups-limit-counts-only-that-group",
    *("two-victims-agree", "four-victims-agree", "core-charges-agree", "candidates-agree"),
    *("the-best-node-is-the-first-of-the-highest", "device-preferences-agree"),
    *("amounts-agree", "core-offers-agree", "equalities-agree", "distinct-properties-agree"),
    "penalties-agree",
}
NAMES = [pytest.param(it, marks=[nightly_only] * (it in SLOW)) for it in CONTRACTS]


@pytest.mark.parametrize("name", NAMES)
def test_it_is_confirmed(name):
    assert prove(name, TargetChoice(), PATIENCE_S).result == "confirmed"


def test_the_command_prints_each_contract_with_its_bounds(cli):
    done = cli("prove", "--only", "forced-minimum", "--limit", PATIENCE_S, "--json")
    assert (done.status, done.json["findings"], done.json["unconfirmed"]) == (0, [], 0)
    assert done.json["confirmed"] == done.err.count("Bounds") == 2
    assert len(CONTRACTS) >= 25


@pytest.mark.parametrize("name", NAMES)
def test_a_mutant_of_its_function_refutes_it(name):
    with patched([Patch(inspect.unwrap(CONTRACTS[name].functions[0]), MUTANTS[name])]):
        verdict = prove(name, TargetChoice(), PATIENCE_S)
    assert verdict.result == "refuted", verdict.detail
    assert verdict.finding.violation.observed.startswith("it is false for ")


@pytest.mark.parametrize(
    ("claim", "said"),
    [
        ("victims.the_evictable_agree", "Confirmed over all paths"),
        ("sets.a_mask_is_its_members", ""),
    ],
)
def test_crosshair_runs_a_contract_directly(claim, said):
    command = [sys.executable, "-m", "crosshair", "check", f"allocheck.checks.contracts.{claim}"]
    limit = f"--per_condition_timeout={PATIENCE_S}" if said else "--max_uninteresting_iterations=2"
    done = subprocess.run([*command, "--report_all", limit], capture_output=True, text=True)
    assert done.returncode == 0 and f"info: {said}" in done.stdout, done


def test_a_planted_fault_becomes_a_finding(cli):
    done = cli("prove", "--fault", "forced-minimum", "--only", "forced-minimum", "--json")
    [finding] = done.json["findings"]
    assert (done.status, finding["rule"], finding["scenario"]) == (1, "elastic.grant", None)
    assert cli("replay", finding["id"]).status == 2


def test_running_out_of_time_is_not_a_proof(cli):
    done = cli("prove", "--only", "lowest-free-cores", "--limit", "0.001", "--json")
    assert (done.status, done.json["confirmed"], done.json["unconfirmed"]) == (2, 0, 1)


def impossible(number: int) -> bool:
    """No number meets this bound.

    pre: number < number
    post: _
    """
    return True


def test_nor_is_a_bound_that_nothing_meets(monkeypatch):
    monkeypatch.setitem(CONTRACTS, "impossible", Contract("impossible", "", (), impossible, False))
    assert prove("impossible", TargetChoice(), PATIENCE_S).result == "unconfirmed"
