"""Each contract is confirmed, and none is vacuous: a mutant of its function refutes it."""

import pytest

from allocheck.checks.contracts import CONTRACTS
from allocheck.checks.contracts.base import Contract
from allocheck.checks.contracts.prover import prove
from allocheck.checks.planted.patches import Patch, function_at, patched
from allocheck.checks.targets.choice import TargetChoice
from tests.conftest import nightly_only

pytest.importorskip("crosshair")
PATIENCE_S = 600  # never reached: each ends when its paths run out

# Old text and new, in the first function that the contract is on.
MUTANTS = {
    "grant-lies-between-held-and-wanted": ("wanted - held,", "wanted,"),
    "only-the-forced-minimum-exceeds-the-budget": ("forced_minimum - held", "forced_minimum"),
    "the-forced-minimum-is-granted": ("allowed < forced_minimum", "allowed + 1 < forced_minimum"),
    "room-goes-in-whole-factors": ("spare - spare % factor", "spare"),
    "grants-agree": (" // factor * factor", ""),
    "reserve-is-granted-in-full": ("<= self.budget", "< self.budget"),
    "a-request-keeps-the-sums": ("self.buffer - workload.buffer", "self.buffer"),
    "migration-and-removal-leave-no-residue": (
        "workload.reserved - workload.buffer",
        "workload.reserved",
    ),
    "only-committed-trials-last": ("if self.depth:", "if self.depth > 1:"),
    "a-budget-is-rounded-down-once": ("* ratio[0] // ratio[1]", "// ratio[1] * ratio[0]"),
    "a-value-takes-up-to-its-limit": ("< limit.most", "<= limit.most"),
    "a-groups-limit-counts-only-that-group": ("(None, alloc.group)", "(alloc.group,)"),
    "the-gap-is-ten": ("alloc.job.id != job.id and ", ""),
    "evictions-form-no-cycle": ("PRIORITY_GAP", "0"),
    "victims-suffice-and-are-all-needed": ("if fits(node, group, [*staying, alloc])", "if False"),
    "a-group-ends-at-its-count": ("index not in used", "index >= len(used)"),
    "a-delay-stays-within-its-limits": (
        "delay_s <= policy.max_delay_s",
        "delay_s <= policy.max_delay_s + 1",
    ),
    "delays-shrink-only-after-a-long-life": ("last.at_s > policy", "last.at_s >= policy"),
    "the-series-are-as-named": ("2 * last.delay_s", "policy.delay_s + last.delay_s"),
    "delays-agree": ("len(attempts) == 1", "len(attempts) <= 2"),
    "attempts-in-the-interval-are-spent": ("recent < policy", "recent <= policy"),
    "due-times-agree": ("delay_s >= policy.interval_s", "delay_s > policy.interval_s"),
    "a-history-is-bounded-and-ends-now": ("[-ATTEMPTS_REMEMBERED:]", ""),
    "a-charge-is-the-busiest-phase": ("max(memory, ", "min(memory, "),
    "cores-are-never-shared-between-phases": ("cpu + pinned_mhz", "max(cpu, pinned_mhz)"),
    "charges-agree": (" if not task.cores", ""),
    "usage-adds-up": ("map(sum,", "map(max,"),
    "a-fit-to-the-last-unit-is-accepted": ("amount < 0", "amount <= 0"),
    "dynamic-ports-are-counted-exactly": ("taken.add((network.address, number))", "pass"),
    "a-static-port-is-exclusive": ("not port.static)", "bool(port.static))"),
    "tasks-get-the-lowest-free-cores": ("free_cores.remove(cores[-1])", "pass"),
    "a-mask-is-its-members": ("|=", "^="),
    "a-number-is-free-without-holders": ("number >= self.low", "number > self.low"),
    "core-offers-agree": ("> self.cores.free", ">= self.cores.free"),
    "port-offers-agree": ("port.ignore_collision or ", ""),
}


SLOW = {
    "dynamic-ports-are-counted-exactly",
    "a-value-takes-up-to-its-limit",
    "a-group-ends-at-its-count",
    "tasks-get-the-lowest-free-cores",
    "victims-suffice-and-are-all-needed",
    "a-static-port-is-exclusive",
    "a-groups-limit-counts-only-that-group",
}


@pytest.mark.parametrize(
    "name", [pytest.param(it, marks=[nightly_only] * (it in SLOW)) for it in CONTRACTS]
)
def test_it_is_confirmed(name):
    assert prove(name, TargetChoice(), PATIENCE_S).result == "confirmed"


def test_the_command_prints_each_contract_with_its_bounds(cli):
    done = cli("prove", "--only", "forced-minimum", "--limit", PATIENCE_S, "--json")
    assert (done.status, done.json["findings"], done.json["unconfirmed"]) == (0, [], 0)
    assert done.json["confirmed"] == done.err.count("Bounds") == 2
    assert len(CONTRACTS) >= 25


@pytest.mark.parametrize("name", CONTRACTS)
def test_a_mutant_of_its_function_refutes_it(name):
    assert all(map(function_at, CONTRACTS[name].on))
    with patched([Patch(CONTRACTS[name].on[0], *MUTANTS[name])]):
        verdict = prove(name, TargetChoice(), PATIENCE_S)
    assert verdict.result == "refuted", verdict.detail
    assert verdict.finding.violation.observed.startswith("it is false for ")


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
    monkeypatch.setitem(CONTRACTS, "impossible", Contract("impossible", "", (), impossible, None))
    assert prove("impossible", TargetChoice(), PATIENCE_S).result == "unconfirmed"
