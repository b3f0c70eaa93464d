"""How many of a campaign's workers may examine hits while it searches."""

from itertools import count
from pathlib import Path
from types import SimpleNamespace

import pytest

from allocheck.checks.targets.choice import TargetChoice
from allocheck.fuzz.campaign import Campaign
from allocheck.fuzz.searches import Options


@pytest.mark.parametrize(
    ("workers", "seconds", "elapsed_s", "most"),
    [(16, 60, 29, 4), (16, 60, 31, 12), (16, 3600, 119, 4), (16, 3600, 121, 12), (1, 60, 1, 1)],
)
def test_few_examine_at_the_start_and_more_later(workers, seconds, elapsed_s, most):
    options = Options(TargetChoice(), 1, seconds, ("random",), Path())
    campaign = Campaign(options, SimpleNamespace(size=workers), lambda: False)
    assert next(it for it in count() if campaign._affordable(it, elapsed_s) is None) == most
