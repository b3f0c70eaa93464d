"""Judged steps a second."""

import time
from collections.abc import Iterator
from contextlib import closing
from itertools import count
from pathlib import Path

from allocheck.checks.targets.choice import TargetChoice, choose_target
from allocheck.fuzz.campaign import Campaign
from allocheck.fuzz.engines.play import play_generated
from allocheck.fuzz.generator.source import RandomSource
from allocheck.fuzz.pool import Pool, usual_size
from allocheck.fuzz.searches import Options
from benchmarks.speed import Row

SLOW = {"deployments", "canaries", "system-deployments", "drains", "timers", "restart", "periodic"}


def rate(target: TargetChoice, workers: int, seconds: float) -> float:
    """Judged steps a second, in a campaign that is cut off when its search ends."""
    deadline = time.monotonic() + seconds
    with closing(Pool(target, workers)) as pool:
        options = Options(target, 1, seconds, ("random",), Path())
        campaign = Campaign(options, pool, lambda: time.monotonic() > deadline)
        for _ in campaign.run():
            pass
    return campaign.stats.steps / campaign.seconds


def one_at_a_time(target: TargetChoice, seconds: float) -> float:
    """The baseline: judged steps a second on one server, with nothing that makes it wait."""
    with closing(target.open()) as judge:
        judge.target.features -= SLOW
        judge.start()
        started, judged, numbers = time.monotonic(), 0, count()
        while time.monotonic() < started + seconds:
            judged += play_generated(judge, RandomSource(1, next(numbers))).steps
        return judged / (time.monotonic() - started)


def steps() -> Iterator[Row]:
    def row(work: str, ours: float, baseline: float, aim: str) -> Row:
        rates = (f"{each:,.0f} a second" for each in (ours, baseline))
        return Row(work, *rates, f"{ours / baseline:.1f}x", aim)

    nomad = choose_target(nomad="1.11.3")
    alone = one_at_a_time(nomad, 20)
    yield row("Judged steps on Nomad 1.11.3", rate(nomad, usual_size(nomad), 60), alone, "4x")
    one, two = (rate(TargetChoice(), workers, 20) for workers in (1, 2))
    yield row("Judged differential steps, one core", one, alone, "50x")
    yield row("The same, two workers beside one", two, one, "1.8x")
