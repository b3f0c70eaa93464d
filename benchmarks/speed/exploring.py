"""The model checker's states a second, on its usual profiles and both cores."""

import json
from collections.abc import Iterator

from benchmarks.speed import Row
from benchmarks.speed.first_release import FIRST_RELEASE, ROOT, first_release, timed


def rows() -> Iterator[Row]:
    rates = []
    with first_release() as then:
        for source in (ROOT, then):
            seconds, said = timed(source, "explore", "--json", "--out", then / f"out{len(rates)}")
            rates.append(json.loads(said)["states"] / seconds)
    work, ratio = f"`explore`, beside {FIRST_RELEASE}", f"{rates[0] / rates[1]:.1f}x"
    yield Row(work, *(f"{it:,.0f} states a second" for it in rates), ratio, "10x")
