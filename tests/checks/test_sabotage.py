"""A seeded slice of `make sabotage`, and of `make rule-mutants`."""

import subprocess
import sys
from pathlib import Path

from benchmarks.sabotage.damage import KINDS
from benchmarks.sabotage.legality import is_legal
from benchmarks.sabotage.run import CIRCUMSTANCES, cases
from tests.builders import having, job, last_step, newest, node, without
from tests.conftest import nightly_only


def test_the_rules_object_to_damaged_steps():
    played = [it for number in range(64) for it in cases(7, number) if not it.is_legal]
    assert {name for it in played for name in it.circumstances} == set(CIRCUMSTANCES)
    assert len({it.kind for it in played}) >= len(KINDS) - 1  # the rarest may not come up
    missed = [it for it in played if it.rule is None]
    assert len(missed) <= len(played) // 100, missed


def test_damage_is_legal_if_the_reference_could_have_chosen_it():
    step = last_step(node(), node("n2"), job())
    assert is_legal(step, having(step.after, newest(step.after), node="n2"))
    assert not is_legal(step, without(step.after, newest(step.after)))


@nightly_only
def test_the_tests_of_the_rules_notice_a_weakened_one():
    command = [sys.executable, "-m", "benchmarks.rule_mutants", "--sample", "30", "--seed", "1"]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.returncode == 0 and " of 30: " in done.stdout, done.stdout + done.stderr
