"""A scheduler's own account of a step."""

import json
import re
from contextlib import closing

import pytest

from allocheck.checks.targets.choice import TargetChoice
from allocheck.checks.targets.foreign import Foreign
from allocheck.nomad.calls import node_secret
from allocheck.nomad.driver.debug_log import without_noise
from allocheck.nomad.driver.explanation import account_of
from allocheck.nomad.driver.incidents import crash_in
from allocheck.nomad.driver.names import Names
from allocheck.spec.model import Cluster
from allocheck.spec.model import events as ev
from allocheck.triage.catalogue import known_faults
from allocheck.triage.scenario_file import read_scenario
from tests.builders import job, node
from tests.simple_scheduler import Simple

ANY_ID = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}")


def explaining(binary):
    judge = TargetChoice(binary).open()
    judge.target.explain(True)
    return closing(judge)


@pytest.mark.nomad
@pytest.mark.parametrize("version", ["1.3.14", "1.9.7", "1.11.3"])
def test_an_account_tells_of_the_last_step_by_stable_names(nomad, version):
    events = [node(memory_mb=1000), job(count=2, memory_mb=600)]
    with explaining(nomad(version)) as judge:
        assert not judge.play(events).violations
        blocked, log = "\n".join(judge.target.account()), judge.target.log()
        judge.apply(ev.StopJob("web"))
        stopped = "\n".join(judge.target.account())
    assert "evaluation 1: service job web, triggered by job-register: complete; leaves" in blocked
    assert re.search(r"placed web.app\[0\]@n1: 1 node evaluated\n +n1 scores 0\.\d+", blocked)
    assert "could not place 1 of group app: 1 node evaluated, 1 exhausted (memory: 1)" in blocked
    assert "log: [service_sched] evaluation 1 of web: failed to place all" in blocked
    assert "stopped web.app[0]@n1: alloc not needed" in stopped
    assert "job-register" not in stopped
    assert not ANY_ID.search(blocked + stopped)
    assert '"debug"' in log
    for unwanted in ("marker", "request complete", node_secret("scenario-1", "n1")):
        assert unwanted not in blocked + stopped + log


@pytest.mark.nomad
def test_a_crash_reads_the_same_at_debug_level_and_leaves_an_account(nomad):
    fault = known_faults()["system-reconnect-crash"]
    with explaining(nomad("1.11.3")) as judge:
        runs = (judge.play(read_scenario(fault.scenario)) for _ in range(10))
        # A reconnect is a race, which the scenario can also lose in other ways.
        assert any(run.violation(fault.causes[0].rule) for run in runs)
        account = judge.target.account()
        judge.target.explain(False)
        judge.play([node(), job()])
        quiet, log = judge.target.account(), judge.target.log()
    assert any("plan for node rejected: node=n1" in line for line in account)
    assert "it exited in Deployment.HasPlacedCanaries" in account[-1]
    assert quiet[0].startswith("evaluation 1") and '"debug"' not in log


def test_last_words_survive_on_a_line_of_noise():
    noise = json.dumps({"@level": "debug", "@module": "http", "@message": "request complete"})
    kept = without_noise([noise, f"{noise}panic: boom"])
    assert len(kept) == 1 and crash_in(kept)


def test_an_account_is_bounded_and_lets_no_id_through():
    entry = {"@module": "worker", "@message": "m", "a": node_secret("s", "n1"), "b": "x" * 999}
    account = account_of(None, Names(["s"], {}, ()), Cluster(), [json.dumps(entry)] * 100)
    assert len(account) == 61 and max(map(len, account)) == 400
    assert not ANY_ID.search("".join(account))


def test_an_adapter_need_give_no_account_and_may_use_the_names_for_its_own_ends():
    class Older(Simple):
        account = "billing"

        def explain(self, job, node):
            raise AssertionError

    class Newer(Simple):
        def explain(self, wanted):
            self.wanted = wanted

        def account(self):
            return [f"wanted: {self.wanted}"]

    for adapter, expected in ((Simple, ()), (Older, ()), (Newer, ("wanted: True",))):
        target = Foreign(adapter())
        target.explain(True)
        assert target.account() == expected
