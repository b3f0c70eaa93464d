"""The implementation equals the reference, and neither breaks a rule."""

import random
from itertools import islice

import pytest

from allocheck.checks.judge import Judge
from allocheck.checks.rules import UNSCORED_RULES
from allocheck.checks.rules.step import Step
from allocheck.checks.targets.indexes import IndexChecked
from allocheck.checks.targets.reference import Reference
from allocheck.checks.witnesses import WITNESSES, witnessed
from allocheck.fuzz.engines.play import guided, play_generated
from allocheck.fuzz.generator import ManyNodes, generate
from allocheck.fuzz.generator.source import RandomSource
from allocheck.impl.scheduler import Implementation
from allocheck.spec.model import Group, JobSpec
from allocheck.spec.model.events import RunJob
from allocheck.spec.model.releases import RELEASES, USUAL
from allocheck.spec.model.validity import event_problem
from allocheck.target import ALL_FEATURES
from tests.builders import node
from tests.conftest import NIGHTLY, nightly_only


def agree(judge, seed, scenarios, generator=generate):
    reached = set()
    for number in range(scenarios):
        run = play_generated(judge, RandomSource(seed, number), generator)
        assert run.violations == [], run.events
        reached |= run.witnesses
    return reached


def test_canonical_choices_agree():
    reached = agree(Judge(IndexChecked(), Reference()), 2, 200)
    assert len(reached) > 0.75 * len(WITNESSES)


@nightly_only
def test_every_witness_is_reached():
    """To keep this quick, a scenario is judged only if it reaches a new one."""
    judge, reached = Judge(IndexChecked(), Reference()), set()
    for number in range(10_000):
        guide = Implementation()
        clusters, seen = [guide.reset()], set()
        for event in generate(RandomSource(2, number), ALL_FEATURES, lambda it=clusters: it[-1]):
            clusters.append(guide.apply(event))
            seen |= witnessed(Step(clusters[-2], event, clusters[-1], clusters[-1]))
        if seen - reached:
            run = play_generated(judge, RandomSource(2, number))
            assert run.violations == [], run.events
            reached |= run.witnesses
        if len(reached) == len(WITNESSES):
            break
    assert reached == {it.id for it in WITNESSES}


@pytest.mark.parametrize(
    ("many", "scenarios"),
    [(ManyNodes(6, 2), 25), pytest.param(ManyNodes(200, 6), 2, marks=nightly_only)],
    ids=["some", "hundreds"],
)
def test_they_agree_on_many_nodes(many, scenarios):
    judge = Judge(IndexChecked(), Reference())
    assert "agreement.choice" in agree(judge, 6, scenarios * (30 if NIGHTLY else 1), many.generate)


@pytest.mark.parametrize("release", [row for row in RELEASES if row != USUAL])
def test_older_releases_agree(release):
    assert agree(Judge(Implementation(release), Reference(release)), 2, 15)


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

    agree(Judge(Implementation(choose=lead), Reference(choose=follow), UNSCORED_RULES), 3, 150)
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
