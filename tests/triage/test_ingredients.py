"""Ingredients are read off a scenario's types, and each can be taken away."""

import pytest

from allocheck.fuzz.engines.play import guided
from allocheck.fuzz.generator.source import RandomSource
from allocheck.reports.triggers import trigger_in_words
from allocheck.spec.model import Disconnect, Port, Update
from allocheck.spec.model import events as ev
from allocheck.spec.model.validity import event_problem
from allocheck.target import ALL_FEATURES
from allocheck.triage.ingredients import BASICS, ingredients, is_ingredient, without
from tests.builders import burst, fail, job, node


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        ([node("any", memory_mb=123), job("name", memory_mb=45, priority=7)], ""),
        ([node(), node("n2"), job(), job("db")], "add_node=several run_job=several"),
        ([node(), job(), job(count=2)], "group.count=several run_job=again"),
        ([node(), job(count=9)], "group.count=several"),
        ([node(), job(count=0)], "group.count=none"),
        ([node(), job(type="batch"), fail(ago_s=0)], "job.type=batch report report.status=failed"),
        ([node(), job(ports=(Port("a"), Port("b", 80)))], "port port.static port=several"),
        ([burst(node(), job(), ev.NodeDown("n1"))], "node_down together"),
    ],
)
def test_names_and_sizes_are_none_and_a_count_is_none_one_or_several(events, expected):
    assert ingredients(events) == BASICS | set(expected.split())


def test_any_ingredient_of_any_scenario_can_be_taken_away():
    met = set()
    for number in range(25):
        events = tuple(guided(RandomSource(3, number), ALL_FEATURES))
        for ingredient in ingredients(events):
            rest = without(events, ingredient)
            assert ingredient not in ingredients(rest)
            assert not any(map(event_problem, rest)), ingredient
            assert is_ingredient(ingredient) and trigger_in_words([ingredient])
            met.add(ingredient)
    assert len(met) > 100


def test_a_trigger_reads_as_words():
    web = job(update=Update(max_parallel=1, canary=1), disconnect=Disconnect(60))
    assert trigger_in_words(sorted(ingredients([node(), web, ev.NodeDown("n1")]))) == (
        "a disconnect policy, a canary, a rolling update, a node going down"
    )
