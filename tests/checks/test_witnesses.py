"""A run is expected to reach only the witnesses that its target and release can."""

from itertools import product
from pathlib import Path

import pytest

from allocheck.checks.rules.step import Step
from allocheck.checks.targets.choice import TargetChoice
from allocheck.checks.witnesses import WITNESSES, witnessed
from allocheck.fuzz.generator import generate
from allocheck.fuzz.generator.features import Draw, swarm
from allocheck.fuzz.generator.properties import node_constraint
from allocheck.fuzz.generator.source import RandomSource
from allocheck.impl.scheduler import Implementation
from allocheck.nomad.features import Unsupported, features_of, require
from allocheck.spec.allocation.operators import orders_numbers
from allocheck.spec.intake import why_no_op
from allocheck.spec.model import Port
from allocheck.spec.model import events as ev
from allocheck.spec.model.releases import RELEASES, USUAL
from tests.builders import job

ROOT = Path(__file__).parents[2]


def missed(target, features, wanted, opening=()):
    """Of the wanted witnesses, in scenarios that use all of these features and no other."""
    wanted = set(wanted)
    for number in range(400):
        clusters = [target.reset(), *map(target.apply, opening)]
        source = RandomSource(1, number)
        for event in generate(source, features, lambda it=clusters: it[-1], features):
            if not why_no_op(clusters[-1], event):
                clusters.append(target.apply(event))
                wanted -= witnessed(Step(clusters[-2], event, clusters[-1], clusters[-1], features))
        if not wanted:
            break
    return wanted


def least_features(needs):
    choices = ([need] if isinstance(need, str) else sorted(need) for need in needs)
    return map(frozenset, product(*choices))


def test_each_way_of_meeting_a_witnesses_needs_reaches_it():
    by_features = {}
    for witness in WITNESSES:
        for features in least_features((*witness.needs, *witness.release_needs(USUAL))):
            by_features.setdefault(features, set()).add(witness.id)
    misses = {key: missed(Implementation(), key, ids) for key, ids in by_features.items()}
    assert {key: ids for key, ids in misses.items() if ids} == {}


def test_so_it_does_where_a_release_has_other_needs():
    for witness in WITNESSES:
        rows = {witness.release_needs(release): release for release in RELEASES}
        del rows[witness.release_needs(USUAL)]
        for needs, release in rows.items():
            for features in least_features((*witness.needs, *needs)):
                opening = [ev.Vary(0, release.since)]
                assert not missed(Implementation(), features, [witness.id], opening), features


@pytest.mark.parametrize(
    "factory",
    ["adapter:Adapter", "tests.simple_scheduler:Simple", "tests.simple_scheduler:Preempting"],
)
def test_a_small_adapter_reaches_all_that_is_expected_of_it(factory, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples/first_fit")
    choice = TargetChoice(factory=factory)
    target, expected = choice.open().target, [it.id for it in choice.witnesses()]
    assert {"count.scaled-down", "evaluation.several-plans"} <= set(expected)
    assert not missed(target, target.features, expected)


def test_the_implementation_is_expected_to_reach_all():
    assert TargetChoice().witnesses() == list(WITNESSES)


def test_nomad_is_not_expected_to_reach_what_its_release_lacks():
    def expected(*version):
        features = features_of(version)
        return {it.id for it in WITNESSES if it.is_reachable("nomad", features, version)}

    old, new = expected(1, 3, 14), expected(1, 11, 3)
    assert {"deployment.system", "reconnect.replacement-won", "devices.by-id"} <= new - old
    assert {"ports.shared", "progress.held-by-stopping"} <= new - old
    assert "reschedule.timer-rang" in old & new
    assert not new & {"preemption.freed-cores", "agreement.choice", "elastic.woke"}


def test_a_release_that_orders_only_text_is_sent_no_number_to_order():
    def orders_a_number(version):
        source = RandomSource(1, 0)
        draw = Draw(source, swarm(source, features_of(version)))
        drawn = [node_constraint(draw) for _ in range(200)]
        return any(orders_numbers(it.operator, it.value) for it in drawn)

    assert orders_a_number((1, 4, 0))
    assert not orders_a_number((1, 3, 14))


def test_a_release_without_ignore_collision_is_not_sent_it():
    sharing = job(ports=(Port("http", 8080, ignore_collision=True),)).job
    require((1, 9, 0), sharing)
    with pytest.raises(Unsupported, match="ignore-collision"):
        require((1, 7, 7), sharing)
