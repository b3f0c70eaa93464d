"""The stateful suite, and the API that gives it to other people's schedulers."""

import re
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import hypothesis
import pytest
from hypothesis import Phase, settings
from hypothesis.stateful import rule, run_state_machine_as_test

import allocheck
from allocheck.checks.judge import Judge
from allocheck.checks.targets.choice import TargetChoice
from allocheck.checks.targets.reference import Reference
from allocheck.errors import TargetError
from allocheck.fuzz.engines.play import guided
from allocheck.fuzz.generator.actions import ACTIONS
from allocheck.fuzz.generator.source import RandomSource
from allocheck.fuzz.stateful.machine import ClusterMachine
from allocheck.fuzz.stateful.pasting import as_source
from allocheck.fuzz.stateful.search import run_machine
from allocheck.model import Cluster, NodeSpec, Target, events
from allocheck.target import ALL_FEATURES
from tests.conftest import nightly_only
from tests.plain_scheduler import Plain
from tests.triage.test_shrinking import Forgetful

EXAMPLE = Path(__file__).parents[2] / "examples" / "first_fit"


TestImplementation = allocheck.machine().TestCase
TestImplementation.settings = settings(
    TestImplementation.settings, max_examples=settings().max_examples // 4
)

SUITE = """
import allocheck
from hypothesis import settings

usual = settings.get_profile("default")
settings.register_profile("mine", parent=usual, max_examples=2000, report_multiple_bugs=False)
settings.load_profile("mine")
TestMine = allocheck.machine(fault="index-from-one").TestCase
"""


@nightly_only
def test_a_planted_fault_prints_steps_to_paste_and_fails_again_from_the_database(tmp_path):
    (tmp_path / "test_mine.py").write_text(SUITE)
    first = pytest_in(tmp_path, "--hypothesis-show-statistics")
    lines = re.findall(r"^E +(.*\bstate\..*)$", first.stdout, re.MULTILINE)
    assert 1 <= len([it for it in lines if "event" in it]) <= 6
    assert "during generate phase" in first.stdout

    pasted = {"state": allocheck.machine(fault="index-from-one")()}
    with pytest.raises(allocheck.Counterexample, match=r"count\.names"):
        exec("\n".join(["from allocheck.model import *", *lines]), pasted)
    pasted["state"].teardown()
    exec("\n".join(lines), pasted | {"state": allocheck.machine()()})

    second = pytest_in(tmp_path, "--hypothesis-show-statistics")
    assert second.returncode == 1 and "during generate phase" not in second.stdout


def test_every_drawn_event_reads_back_from_its_source():
    names = vars(allocheck.model)
    for number in range(150):
        for event in guided(RandomSource(0, number), ALL_FEATURES):
            assert eval(as_source(event), dict(names)) == event


def test_a_subclass_adds_rules_that_use_the_bundles():
    class Mine(allocheck.machine(Plain)):
        @rule(job=ClusterMachine.jobs, alloc=ClusterMachine.allocations)
        def lose_track(self, job, alloc):
            assert job in self.adapter.jobs and alloc.endswith("]")
            self.adapter.running.clear()
            self.adapter.nodes.clear()
            self.apply(events.Scale(job, "app", 1))

    quick = settings(Mine.TestCase.settings, phases=[Phase.generate], report_multiple_bugs=False)
    with pytest.raises(allocheck.Counterexample, match=r"progress\.placed"):
        run_state_machine_as_test(Mine, settings=quick)


def test_check_follows_the_profile_and_takes_a_fresh_seed(monkeypatch):
    class Counted(Plain):
        made = 0

        def __init__(self):
            super().__init__()
            Counted.made += 1

    monkeypatch.setattr(hypothesis.core, "global_force_seed", 5)
    settings.register_profile("seven", max_examples=7, derandomize=False)
    settings.load_profile("seven")
    try:
        allocheck.check(Counted, seed=None)
    finally:
        settings.load_profile("allocheck")
    assert 7 <= Counted.made <= 20


def test_there_is_a_rule_for_each_kind_of_event():
    assert all(hasattr(ClusterMachine, action.draw.__name__) for action in ACTIONS)


@pytest.mark.parametrize("when", [1, 3])
def test_a_servers_mishap_comes_out_as_it_is(when):
    class HangsOnce(Reference):
        external, resets = True, 0

        def reset(self):
            self.resets += 1
            if self.resets == when:
                raise TargetError("it hung")
            return super().reset()

    with pytest.raises(TargetError, match="it hung"):
        run_machine(Judge(HangsOnce()), 1, 5, lambda run: True)


def test_a_seed_fixes_the_runs():
    def runs(seed, examples):
        seen = []
        run_machine(TargetChoice().open(), seed, examples, lambda run: not seen.append(run.events))
        return seen

    assert runs(1, 5) == runs(1, 5) != runs(2, 5)


class Shy(Forgetful):
    features = frozenset({"failures", "reschedule"})


def test_a_target_that_answers_at_random_is_still_shrunk():
    with pytest.raises(allocheck.Counterexample, match=r"Shrunk\s+from\s+\d+\s+to\s+[34]\s"):
        allocheck.check(lambda: Shy(0.5), examples=1000)


def pytest_in(folder, *flags):
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *flags, "."]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


@nightly_only
def test_the_example_shows_its_bug_and_passes_once_it_is_fixed(tmp_path):
    shutil.copytree(EXAMPLE, tmp_path, dirs_exist_ok=True)
    only = "-k", "promises"
    failed = pytest_in(tmp_path, *only)
    assert failed.returncode == 1
    assert "capacity.fits" in failed.stdout and "this step breaks the rule" in failed.stdout
    source, early = tmp_path / "first_fit.py", " " * 12 + "self._release(instance)\n"
    assert source.read_text().count(early) == 1
    source.write_text(source.read_text().replace(early, ""))
    assert pytest_in(tmp_path, *only).returncode == 0


def test_the_example_is_a_target_of_the_command_line(cli, tmp_path):
    shutil.copytree(EXAMPLE, tmp_path, dirs_exist_ok=True)
    target = "--target", "adapter:Adapter"
    done = cli("fuzz", *target, "--steps", 500, "--seed", 1, "--workers", 1, "--json")
    assert done.status == 1
    finding = done.json["findings"][0]
    assert finding["rule"] == "capacity.fits" and finding["events"] <= 7
    assert cli("replay", finding["id"], *target).status == 1


class ReturnsNothing(Target):
    def reset(self):
        return Cluster()


class Boastful(Reference):
    features = frozenset({"telepathy"})


class Misfiled(Reference):
    def apply(self, event):
        cluster = super().apply(event)
        return replace(cluster, allocs={f"x{key}": it for key, it in cluster.allocs.items()})


class Unreachable(Reference):
    external = True

    def apply(self, event):
        raise ConnectionError


class Unregistered(Reference):
    def apply(self, event):
        return Cluster({"n1": NodeSpec("n1")})


class Leaving(Reference):
    def apply(self, event):
        sys.stdout.write("goodbye")
        sys.exit(0)


def test_an_exit_is_a_crash_and_a_print_stays_off_standard_output(capsys):
    with pytest.raises(allocheck.Counterexample, match="SystemExit in apply"):
        allocheck.check(Leaving)
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize(
    ("factory", "message"),
    [
        (dict, "not an allocheck.model.Target"),
        (ReturnsNothing, "gave NoneType, not a Cluster"),
        (Boastful, "unknown feature 'telepathy'"),
        (Unreachable, "apply failed: ConnectionError"),
        (Unregistered, "nodes must be a mapping from text to Node"),
        (Misfiled, "must be keyed by its ID"),
    ],
)
def test_an_adapters_slip_is_an_error_and_not_a_finding(factory, message):
    with pytest.raises(allocheck.AllocheckError, match=message):
        allocheck.check(factory)
