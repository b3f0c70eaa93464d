"""Guided search beside unguided, on one build and for one time, by the distinct causes found.

    python -m benchmarks.guidance COVERAGE_BUILD

A cause is a catalogued fault, or else a finding whose trigger was established.
"""

import argparse
import statistics
import tempfile
from pathlib import Path

from allocheck.checks.targets.choice import TargetChoice, choose_target
from allocheck.fuzz.campaign import Campaign
from allocheck.fuzz.pool import Pool
from allocheck.fuzz.searches import Options
from allocheck.triage.labels import fault_behind

SIGNALS = {"unguided": (), "code": ("code",), "model": ("model",), "both": ("code", "model")}


def causes_found(target: TargetChoice, kind: str, seed: int, seconds: int) -> set[str]:
    engine = "guided" if SIGNALS[kind] else "random"
    with tempfile.TemporaryDirectory() as corpus, Pool(target) as pool:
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
    arguments = parser.parse_args()
    target = choose_target(nomad=arguments.nomad)
    print("| Guide | Causes, by seed | Mean | Over all seeds |\n|---|---|--:|--:|")
    for kind in arguments.kinds:
        found = [causes_found(target, kind, it, arguments.seconds) for it in arguments.seeds]
        counts = list(map(len, found))
        cells = kind, ", ".join(map(str, counts)), statistics.mean(counts), len(set().union(*found))
        print("| {} | {} | {:.1f} | {} |".format(*cells), flush=True)


if __name__ == "__main__":
    main()
