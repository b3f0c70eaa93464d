"""A trace tells a canary from the regular allocation of the same name."""

import pytest

from allocheck.reports.effects import effects
from allocheck.reports.lanes import lanes_of
from allocheck.spec.model import Update
from allocheck.spec.model import events as ev
from tests.builders import job, last_step, node, play, release, verdict

CANARY, REGULAR = "web.app[0]:canary", "web.app[0]"
ROLLOUT = (node(), job(cores=1, update=Update(max_parallel=1, canary=1)), verdict(0), release())
PROMOTION = (verdict(0, kind=":canary"), ev.Promote("web"))


def told(*events):
    step = last_step(*ROLLOUT, *events)
    return [it for it in effects(step.before, step.after) if it.startswith(REGULAR)]


def test_a_canary_is_placed_under_its_mark():
    assert told() == [f"{CANARY} is placed on n1, with core 1"]


@pytest.mark.parametrize(
    ("event", "effect"),
    [
        (ev.NodeDown("n1"), "is lost"),
        (ev.StopJob("web"), "is told to stop"),
        (ev.Report((REGULAR,), "failed"), "is reported failed"),
    ],
)
def test_what_befalls_both_is_told_of_each(event, effect):
    for name in (REGULAR, CANARY):
        assert any(it.startswith(f"{name} on n1 {effect}") for it in told(event))


def test_a_report_by_the_shared_name_says_which_one_it_reached():
    assert told(verdict(0)) == [f"{CANARY} on n1 is reported running and healthy"]


def test_a_promotion_stops_the_regular_one():
    assert told(*PROMOTION) == [f"{REGULAR} on n1 is told to stop"]


def lane(*events, said=""):
    class Stored:
        """All that the picture reads of a finding."""

        clusters = tuple(play(*events[:count]) for count in range(len(events) + 1))
        summary = said

    [only] = lanes_of(Stored)
    return only


def test_the_lanes_mark_a_canary_and_show_its_promotion():
    picture = lane(*ROLLOUT, *PROMOTION)
    assert [bar.name for bar in picture.bars] == [REGULAR, CANARY]
    assert picture.bars[1].cells[-1].text == "promoted"
    assert [it.holders for it in picture.panels[3].units["cores"][:2]] == [[REGULAR], [CANARY]]


@pytest.mark.parametrize(
    ("said", "marked"),
    [
        (f"{CANARY}@n1 is wrong", [CANARY]),
        (f"{CANARY} is wrong", [CANARY]),
        (f"{REGULAR}@n1 is wrong", [REGULAR, CANARY]),
        (f"{REGULAR}@n10 is wrong", []),
    ],
)
def test_a_breach_that_names_a_canary_marks_it_alone(said, marked):
    assert [bar.name for bar in lane(*ROLLOUT, said=said).bars if bar.in_breach] == marked
