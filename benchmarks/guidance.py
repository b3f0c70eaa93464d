"""Guided search beside unguided, on one build and for one time, by the distinct causes found.

    python -m benchmarks.guidance COVERAGE_BUILD

A cause is a catalogued fault, or else a finding whose trigger was established. The kinds run at
the same time, so that whatever else the machine does falls on all alike.
"""

import argparse
import statistics
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from allocheck.checks.targets.choice import TargetChoice, choose_target
from allocheck.fuzz.campaign import Campaign
from allocheck.fuzz.pool import Pool
from allocheck.fuzz.searches import Options
from allocheck.triage.labels import fault_behind

SIGNALS = {"unguided": (), "code": ("code",), "model": ("model",), "both": ("code", "model")}


def causes_found(
    target: TargetChoice, seed: int, seconds: int, workers: int, kind: str
) -> set[str]:
    engine = "guided" if SIGNALS[kind] else "random"
    with tempfile.TemporaryDirectory() as corpus, Pool(target, workers) as pool:
        options = Options(target, seed, seconds, (engine,), Path(corpus), signals=SIGNALS[kind])
        campaign = Campaign(options, pool, lambda: False)
        for _ in campaign.run():
            pass
    established = (it for it in campaign.groups.findings.values() if it.trigger is not None)
    return {fault.name if (fault := fault_behind(it)) else it.id for it in established}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("nomad")
    parser.add_argument("--kinds", nargs="+", choices=SIGNALS, default=list(SIGNALS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3, 4, 5])
    parser.add_argument("--seconds", type=int, default=180)
    parser.add_argument("--workers", type=int, default=3, help="for each kind")
    arguments = parser.parse_args()
    target = choose_target(nomad=arguments.nomad)
    found: dict[str, list[set[str]]] = {kind: [] for kind in arguments.kinds}
    for seed in arguments.seeds:
        search = partial(causes_found, target, seed, arguments.seconds, arguments.workers)
        with ThreadPoolExecutor(len(found)) as together:
            for kind, causes in zip(found, together.map(search, found), strict=True):
                found[kind].append(causes)
        print(f"seed {seed}:", {kind: len(it[-1]) for kind, it in found.items()}, flush=True)
    print("| Guide | Causes, by seed | Mean | Over all seeds |\n|---|---|--:|--:|")
    for kind, own in found.items():
        counts = list(map(len, own))
        cells = kind, ", ".join(map(str, counts)), statistics.mean(counts), len(set().union(*own))
        print("| {} | {} | {:.1f} | {} |".format(*cells))


if __name__ == "__main__":
    main()
