"""Judged steps a second, and how soon the blind search finds the first known faults."""

import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import count
from math import inf
from pathlib import Path

from allocheck.checks.targets.choice import TargetChoice, choose_target
from allocheck.fuzz.campaign import Campaign
from allocheck.fuzz.engines.play import play_generated
from allocheck.fuzz.generator.source import RandomSource
from allocheck.fuzz.pool import Pool, usual_size
from allocheck.fuzz.searches import Options
from allocheck.triage.labels import fault_behind
from benchmarks.speed import Row

SLOW = {"deployments", "canaries", "system-deployments", "drains", "timers"}
FIRST_THREE = ("port-inflation", "core-reassignment", "distinct-property-reschedule")
BLIND_LIMIT_S = 120


def search(
    target: TargetChoice,
    workers: int,
    seconds: float,
    seed: int = 1,
    enough: Callable[[Campaign], bool] | None = None,
) -> Campaign:
    """A campaign as `allocheck fuzz` runs it, cut off when its search ends. One that looks for
    certain faults keeps its grace period, since a hit has no name until it is examined."""
    deadline = time.monotonic() + seconds
    with closing(Pool(target, workers)) as pool:
        options = Options(target, seed, seconds, ("random",), Path())
        campaign = Campaign(
            options, pool, lambda: enough(campaign) if enough else time.monotonic() > deadline
        )
        for _ in campaign.run():
            pass
    return campaign


def rate(target: TargetChoice, workers: int, seconds: float) -> float:
    """Judged steps a second, in a campaign."""
    campaign = search(target, workers, seconds)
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


def slowest(campaign: Campaign) -> float:
    """When the last of the first three faults was hit; infinite if one has not been."""
    groups, found = campaign.groups, dict.fromkeys(FIRST_THREE, inf)
    for key, at_s in groups.found_after_s.items():
        if key in groups.findings and (fault := fault_behind(groups.findings[key])):
            found[fault.name] = min(at_s, found.get(fault.name, at_s))
    return max(found[name] for name in FIRST_THREE)


def blind() -> Iterator[Row]:
    target, times = choose_target(nomad="1.9.7"), []
    for seed in range(1, 6):
        campaign = search(
            target, usual_size(target), BLIND_LIMIT_S, seed, lambda it: slowest(it) < inf
        )
        times.append(slowest(campaign))
    each = ", ".join(f"{it:.0f}".replace("inf", f"over {BLIND_LIMIT_S}") for it in times)
    median = f"{statistics.median(times):.0f} s".replace("inf", f"over {BLIND_LIMIT_S}")
    yield Row(
        "Blind time to all of the first three faults, 1.9.7", f"{median} ({each})", aim="60 s"
    )
