"""How soon `allocheck.machine(fault=...)` fails by itself, on each planted fault.

    python -m benchmarks.machines --seed N [--seconds 60] [FAULT...]

It runs as a user's `TestCase` does, with no limit on examples and without shrinking.
"""

import argparse
import statistics
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import hypothesis
from hypothesis import Phase
from hypothesis.stateful import run_state_machine_as_test

import allocheck
from allocheck.checks.planted import FAULTS
from allocheck.checks.targets.choice import TargetChoice


class _Over(BaseException):
    """Leaves Hypothesis at once, with the rule that was broken and the events."""


def first_breach(fault: str, seed: int, seconds: float) -> tuple[str, float]:
    started = time.monotonic()

    class Timed(allocheck.machine(fault=fault)):
        @hypothesis.stateful.invariant()
        def keeps_every_rule(self) -> None:
            try:
                super().keeps_every_rule()
            except allocheck.Counterexample as error:
                raise _Over(str(error).partition(":")[0], self._play.run.events) from None

        def teardown(self) -> None:
            super().teardown()
            if time.monotonic() - started > seconds and not sys.exception():
                raise _Over("", [])

    settings = hypothesis.settings(
        Timed.TestCase.settings,
        max_examples=10**6,
        phases=[Phase.generate],
        database=None,
    )
    try:
        run_state_machine_as_test(hypothesis.seed(seed)(Timed), settings=settings)
    except _Over as over:
        seconds, (rule, events) = time.monotonic() - started, over.args
        if TargetChoice().open().play(events).violations:
            raise SystemExit(f"{rule} breaks without {fault} too") from None
        return rule, seconds
    raise AssertionError("it ran out of examples")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("faults", nargs="*", default=list(FAULTS))
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("--seconds", type=float, default=60)
    given = parser.parse_args()
    times = []
    with ProcessPoolExecutor(max_tasks_per_child=1) as pool:
        hunt = partial(first_breach, seed=given.seed, seconds=given.seconds)
        for fault, (rule, seconds) in zip(given.faults, pool.map(hunt, given.faults), strict=True):
            print(f"{fault:36} {seconds:5.1f} s  {rule or 'missed'}", flush=True)
            times += [seconds] * bool(rule)
    median = statistics.median(times or [0])
    print(f"{len(times)} of {len(given.faults)} were caught, half of those within {median:.1f} s.")


if __name__ == "__main__":
    main()
