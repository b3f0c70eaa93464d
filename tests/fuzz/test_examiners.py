"""How many of a campaign's workers may examine hits while it searches."""

from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from allocheck.checks.findings import provenance_of
from allocheck.checks.targets.choice import TargetChoice
from allocheck.fuzz.campaign import Campaign
from allocheck.fuzz.searches import Options
from allocheck.spec.model import Reserved
from allocheck.triage.examine import Examined
from allocheck.triage.hits import hits_in
from allocheck.triage.identity import Cause
from tests.builders import job, node

TARGET = TargetChoice(faults=("reserved-memory-ignored",))
SUSPECT = Cause.parse("capacity.fits: add_node run_job")


@pytest.fixture(scope="module")
def hit():
    judge = TARGET.open()
    run = judge.play([node(memory_mb=1000, reserved=Reserved(memory_mb=500)), job(memory_mb=800)])
    judge.close()
    return next(hits_in(run, judge.target, provenance_of(TARGET, "random", 0)))


def campaign_of(workers, seconds):
    options = Options(TargetChoice(), 1, seconds, ("random",), Path())
    return Campaign(options, SimpleNamespace(size=workers), lambda: False)


@pytest.mark.parametrize(
    ("workers", "seconds", "elapsed_s", "unseen", "most"),
    [
        (16, 60, 29, [SUSPECT], 4),
        (16, 60, 31, [SUSPECT], 8),
        (16, 3600, 59, [SUSPECT], 4),
        (16, 3600, 61, [SUSPECT], 8),
        (16, 3600, 61, [], 4),
        (1, 60, 1, [], 1),
    ],
)
def test_only_naming_gets_more_than_a_quarter_and_not_at_the_start(
    hit, workers, seconds, elapsed_s, unseen, most
):
    campaign, examining = campaign_of(workers, seconds), []
    campaign._backlog.explain_by(unseen, unseen)
    campaign._backlog.add([hit] * workers, workers)
    while taken := campaign._affordable_hit(elapsed_s, examining):
        examining.append(taken)
        campaign._backlog.add([hit], 1)
    assert len(examining) == most


def test_a_hit_that_naming_has_not_matched_is_examined_in_full_or_reported(hit):
    campaign = campaign_of(1, 60)
    campaign._backlog.explain_by([SUSPECT], [SUSPECT])
    campaign._backlog.answered(hit)
    unmatched = Examined(hit.finding, is_unmatched=True)
    assert not list(campaign._learn(replace(hit, naming="due", at_s=7), unmatched))
    assert [it.finding for it in campaign._backlog.left_over()] == [hit.finding]
    again = campaign._affordable_hit(1, [])
    assert (again.naming, again.at_s) == ("failed", 7)
