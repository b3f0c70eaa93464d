"""The stateful suite, and the API that gives it to other people's schedulers."""

import shutil
import subprocess
import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import Phase, settings
from hypothesis.stateful import run_state_machine_as_test

import allocheck
from allocheck.checks.judge import Judge
from allocheck.checks.targets.choice import TargetChoice
from allocheck.checks.targets.reference import Reference
from allocheck.errors import TargetError
from allocheck.fuzz.engines.stateful import ClusterMachine, run_machine
from allocheck.fuzz.generator.actions import ACTIONS
from allocheck.model import Cluster, Target
from tests.triage.test_shrinking import Forgetful

EXAMPLE = Path(__file__).parents[2] / "examples" / "first_fit"


def test_the_implementation_keeps_every_rule():
    judge = TargetChoice().open()
    run_state_machine_as_test(lambda: ClusterMachine(judge), settings=settings())
    assert judge.run.steps


def test_a_broken_rule_fails_the_machine():
    quick = settings(phases=[Phase.generate], report_multiple_bugs=False)
    faulty = TargetChoice(faults=("index-from-one",)).open()
    with closing(faulty), pytest.raises(AssertionError, match="Violation"):
        run_state_machine_as_test(lambda: ClusterMachine(faulty), settings=quick)


def test_there_is_a_rule_for_each_kind_of_event():
    assert all(hasattr(ClusterMachine, action.draw.__name__) for action in ACTIONS)


def test_a_servers_mishap_comes_out_as_it_is():
    class HangsOnce(Reference):
        external, has_hung = True, False

        def apply(self, event):
            if not self.has_hung:
                self.has_hung = True
                raise TargetError("it hung")
            return super().apply(event)

    with pytest.raises(TargetError, match="it hung"):
        run_machine(Judge(HangsOnce()), 1, 5, lambda run: True)


def test_a_seed_fixes_the_runs():
    def runs(seed, examples):
        seen = []
        run_machine(TargetChoice().open(), seed, examples, lambda run: not seen.append(run.events))
        return seen

    runs(0, 2)  # Hypothesis draws on the constants of whatever is imported, so import it all first
    assert runs(1, 20) == runs(1, 20) != runs(2, 20)


class Shy(Forgetful):
    features = frozenset({"failures", "reschedule"})


def test_a_target_that_answers_at_random_is_still_shrunk():
    with pytest.raises(allocheck.Counterexample, match=r"Shrunk\s+from\s+\d+\s+to\s+[34]\s"):
        allocheck.check(lambda: Shy(0.5), examples=1000)


def pytest_in(folder):
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "."]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def test_the_example_shows_its_bug_and_passes_once_it_is_fixed(tmp_path):
    shutil.copytree(EXAMPLE, tmp_path, dirs_exist_ok=True)
    failed = pytest_in(tmp_path)
    assert failed.returncode == 1
    assert "capacity.fits" in failed.stdout and "this step breaks the rule" in failed.stdout
    source, early_release = (
        tmp_path / "first_fit.py",
        '"stopping"\n' + " " * 16 + "self._release(instance)",
    )
    assert early_release in source.read_text()
    source.write_text(source.read_text().replace(early_release, '"stopping"'))
    assert pytest_in(tmp_path).returncode == 0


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
        return Cluster({event.node.name: event.node})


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
