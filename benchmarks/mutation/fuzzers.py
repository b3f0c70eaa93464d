"""The only tests that a mutant faces: the generator and the narrow harnesses, on fixed seeds."""

from contextlib import closing

import pytest

from allocheck.checks.targets import TargetChoice
from allocheck.fuzz.engine import play_generated
from allocheck.fuzz.harnesses import HARNESSES
from allocheck.fuzz.source import RandomSource


@pytest.fixture
def judge():
    with closing(TargetChoice().open()) as opened:
        yield opened


# mutmut runs the quickest test first, and most mutants die in the first few scenarios.
@pytest.mark.parametrize("numbers", [range(10), range(10, 100), range(100, 1500)], ids=len)
def test_generator(judge, numbers):
    for number in numbers:
        assert not play_generated(judge, RandomSource(1, number)).violations


@pytest.mark.parametrize("harness", HARNESSES)
def test_harness(judge, harness):
    for number in range(600 if harness.__name__ in ("operators", "versions") else 150):
        assert not judge.play(harness(RandomSource(1, number))).violations
