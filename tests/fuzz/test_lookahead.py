"""Looking ahead meets more for each step, and a seed still fixes the scenarios."""

from allocheck.fuzz.engines.lookahead import Lookahead, Series
from allocheck.fuzz.engines.play import unjudged_steps
from allocheck.fuzz.generator import generate
from allocheck.fuzz.generator.source import RandomSource
from allocheck.nomad.features import features_of
from allocheck.spec.model import Port
from allocheck.spec.model import events as ev
from allocheck.spec.reference.examples import play
from allocheck.triage.situations import count_new, remember, situations
from tests.builders import job, node

FEATURES = features_of((1, 11, 3))


def steps(generator, scenarios):
    sources = (RandomSource(1, number) for number in range(scenarios))
    return [step for it in sources for step in unjudged_steps(it, FEATURES, generator)]


def met_in(steps):
    met = {}
    for step in steps:
        remember(situations(step.before, step.event, step.after), met)
    return met


def of_last(*events):
    return situations(play(*events[:-1]), events[-1], play(*events))


def test_a_situation_is_new_for_another_ingredient_or_circumstance_but_not_another_name():
    met = of_last(node(), job("web"), ev.StopJob("web"))
    assert count_new(of_last(node(), job("db"), ev.StopJob("db")), met) == 0
    with_a_port = of_last(node(), job("web", ports=(Port("http"),)), ev.StopJob("web"))
    assert {it for key in with_a_port for it in with_a_port[key] - met[key]} == {"port"}
    beside_another = of_last(node(), job("db"), job("web"), ev.StopJob("web"))
    assert {circumstance for _, circumstance in beside_another.keys() - met} == {"beside live"}


def test_it_meets_more_in_as_many_steps_than_chance_does():
    ahead, plain = steps(Lookahead().generate, 25)[:300], steps(generate, 25)[:300]
    assert len(ahead) == len(plain) == 300
    assert count_new(met_in(ahead), {}) > 1.5 * count_new(met_in(plain), {})


def test_the_same_sources_give_the_same_scenarios():
    first, second = ([it.event for it in steps(Lookahead().generate, 4)] for _ in range(2))
    assert first == second


def test_a_series_keeps_its_own_memory_whichever_unit_ends_first():
    series = Series()
    (one, _), (two, _) = series.take(), series.take()
    series.give_back(two, {("a", "b"): frozenset("c")})
    series.give_back(one, {})
    following = {scenarios.start: met for scenarios, met in (series.take(), series.take())}
    assert following == {one.stop: {}, two.stop: {("a", "b"): frozenset("c")}}
    assert series.take()[0].start not in (*one, *two, *following)
