"""`make identity`: how many IDs each planted fault gets, and what baselines make of it."""

import argparse
import statistics
import sys
from collections.abc import Iterable
from concurrent.futures import Future, ProcessPoolExecutor
from contextlib import closing
from functools import partial
from math import inf
from pathlib import Path

from allocheck.checks.findings import Finding
from allocheck.checks.planted import FAULTS
from allocheck.checks.targets.choice import TargetChoice
from allocheck.fuzz.campaign import Campaign
from allocheck.fuzz.pool import Workers
from allocheck.fuzz.searches import Options
from allocheck.fuzz.units import Canary
from allocheck.triage.baseline import Baseline
from allocheck.triage.grouping import Found, Merged
from allocheck.triage.identity import causes_of
from allocheck.triage.replay import replay
from allocheck.triage.scenario_file import read_scenario

SCENARIOS = Path(__file__).parents[2] / "tests" / "planted"
SEEDS, LEAST_SHARE, MOST_IDS = 5, 57 / 60, 3


class Inline(Workers):
    """One worker, in this process."""

    size = 1

    def __init__(self, target: TargetChoice) -> None:
        self._judge = target.open()

    def submit(self, unit):
        future = Future()
        future.set_result(isinstance(unit, Canary) or unit.run(self._judge, lambda: False))
        return future

    def close(self) -> None:
        self._judge.close()


def findings(steps: int, name: str, seed: int, baseline: Baseline | None = None) -> list[Finding]:
    """Of one campaign; or, if the search does not meet the fault, of its stored scenario."""
    target, found = TargetChoice(faults=(name,)), {}
    options = Options(
        target, seed, inf, ("random",), Path(), steps, baseline=baseline or Baseline()
    )
    with closing(Inline(target)) as workers:
        for news in Campaign(options, workers, lambda: False).run():
            if isinstance(news, Found):
                found[news.finding.id] = news.finding
            elif isinstance(news, Merged):
                found.pop(news.id, None)
    if found or not (stored := SCENARIOS / f"{name}.json").exists():
        return list(found.values())
    return replay(read_scenario(stored), target, baseline=baseline).findings


def accepting(accepted: Iterable[Finding]) -> Baseline:
    """As `allocheck accept` would make it."""
    baseline = Baseline()
    for finding in accepted:
        baseline.reasons[finding.id] = "accepted"
        baseline.add(causes_of(finding), "accepted")
    return baseline


def new_under(steps: int, name: str, seed: int, accepted: list[Finding]) -> int:
    """How many findings of one campaign a baseline of the accepted ones leaves new."""
    baseline = accepting(accepted)
    return sum(not baseline.reason_for(it) for it in findings(steps, name, seed, baseline))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="the first of six")
    parser.add_argument("--steps", type=int, default=2000, help="of each run")
    given = parser.parse_args()
    names, fresh = list(FAULTS), given.seed + SEEDS
    with ProcessPoolExecutor() as pool:
        run = partial(pool.submit, findings, given.steps)
        pending = {it: [run(it, given.seed + n) for n in range(SEEDS)] for it in names}
        runs = {name: [it.result() for it in futures] for name, futures in pending.items()}
        learned = {name: [it for each in runs[name] for it in each] for name in names}
        others = {it: [f for name in names if name != it for f in learned[name]] for it in names}
        check = partial(pool.submit, new_under, given.steps)
        checks = {it: (check(it, fresh, others[it]), check(it, fresh, learned[it])) for it in names}
        new = {name: [it.result() for it in futures] for name, futures in checks.items()}

    ids = {name: len({it.id for it in learned[name]}) for name in names}
    a_run = {name: [len(it) for it in runs[name]] for name in names}
    print("| Fault | IDs in each run | In all | New under the others' | New under its own |")
    print("|---|---|--:|--:|--:|")
    for name in names:
        counts = " ".join(map(str, a_run[name]))
        print(f"| {name} | {counts} | {ids[name]} | {new[name][0]} | {new[name][1]} |")
    told, quiet = sum(it[0] > 0 for it in new.values()), sum(it[1] == 0 for it in new.values())
    every = [count for counts in a_run.values() for count in counts]
    stored = sum(it[0].provenance.engine == "replay" for each in runs.values() for it in each if it)
    print(f"\nNew under a baseline of all the others: {told} of {len(names)}.")
    print(f"Nothing new under its own: {quiet} of {len(names)}.")
    for what, counts in (("in one run", every), (f"over {SEEDS} seeds", list(ids.values()))):
        few = sum(it <= MOST_IDS for it in counts)
        print(
            f"IDs {what}: median {statistics.median(counts):g}, most {max(counts)}; "
            f"{few} of {len(counts)} have at most {MOST_IDS}."
        )
    print(f"Runs that took the stored scenario: {stored} of {len(every)}.")
    is_few = statistics.median(ids.values()) <= 1 and max(ids.values()) <= MOST_IDS
    return 0 if is_few and min(told, quiet) >= LEAST_SHARE * len(names) else 1


if __name__ == "__main__":
    sys.exit(main())
