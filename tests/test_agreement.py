"""The implementation equals the reference, and neither breaks a rule."""

import random
from itertools import islice

import pytest

from allocheck.checks.judge import Judge
from allocheck.fuzz.engine import guided, play_generated
from allocheck.fuzz.source import RandomSource
from allocheck.impl.scheduler import Implementation
from allocheck.spec.events import RunJob
from allocheck.spec.jobs import Group, JobSpec
from allocheck.spec.reference.scheduler import Reference
from allocheck.spec.releases import NEWEST, RELEASES
from allocheck.spec.rules import UNSCORED_RULES
from allocheck.spec.target import ALL_FEATURES
from allocheck.spec.validity import event_problem
from allocheck.spec.witnesses import WITNESSES
from tests.builders import node


def agree(judge, seed, scenarios):
    reached = set()
    for number in range(scenarios):
        run = play_generated(judge, RandomSource(seed, number))
        assert run.violations == [], run.events
        reached |= run.witnesses
    return reached


def test_canonical_choices_agree_and_reach_every_witness():
    assert agree(Judge(Implementation(), Reference()), 2, 1500) == {it.id for it in WITNESSES}


@pytest.mark.parametrize("release", [row for row in RELEASES if row != NEWEST])
def test_older_releases_agree(release):
    assert agree(Judge(Implementation(release), Reference(release)), 2, 40)


def test_the_implementation_follows_given_choices():
    """And the rules accept every choice, not just the canonical one."""
    draw, made, kinds = random.Random(3), [], set()

    def lead(kind, options):
        options = list(islice(options, 6))
        made.append((kind, options, draw.choice(options)))
        kinds.update([kind] * (made[-1][2] != options[0]))
        return made[-1][2]

    def follow(kind, options):
        *question, answer = made.pop(0)
        assert [kind, list(islice(options, 6))] == question
        return answer

    agree(Judge(Implementation(choose=follow), Reference(choose=lead), UNSCORED_RULES), 3, 300)
    assert made == []
    assert kinds == {"evaluation", "group", "node", "port", "core", "device", "victim"}


def test_a_seed_fixes_a_scenario_and_all_its_events_are_valid():
    for number in range(100):
        events = list(guided(RandomSource(4, number), ALL_FEATURES))
        assert events == list(guided(RandomSource(4, number), ALL_FEATURES))
        assert not any(map(event_problem, events))


def test_names_that_read_alike_are_kept_apart():
    jobs = JobSpec("a.b", (Group("c"),), "system"), JobSpec("a", (Group("b.c"),), "system")
    run = Judge(Implementation(), Reference()).play([node(), *map(RunJob, jobs)])
    assert (run.violations, len(run.clusters[-1].allocs)) == ([], 2)
