"""Whether the gate catches regressions that were seeded into Nomad's source.

    python -m benchmarks.regressions FOLDER [NAME ...] [--changed]

FOLDER holds a binary named `unchanged`, and one more for each regression. With `--changed`, each
has its diff beside it, as NAME.diff. Prints a line of JSON for each, and then the share caught.
Each run's output is kept under FOLDER/runs.
Name `unchanged`, with `--runs 10`, to see how often the gate passes a build that it should.
"""

import argparse
import json
import os
import secrets
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

from allocheck.checks.targets.choice import choose_target
from allocheck.triage.scenario_file import read_scenario

UNCHANGED = "unchanged"
_REPLAYS = 8


def breaks_too(binary: Path, scenario: Path, rule: str) -> bool:
    judge, events = choose_target(nomad=str(binary)).open(), read_scenario(scenario)
    with closing(judge):
        runs = (judge.play(events) for _ in range(_REPLAYS))
        return any(it.rule == rule for run in runs for it in run.violations)


def gate(binary: Path, seconds: int, seed: int, diff: Path | None, out: Path) -> dict[str, object]:
    """`caught` takes a new finding that the unchanged build lacks, reported before time is up."""
    flags = ["--nomad", binary, "--baseline", "catalogue", "--out", out, "--json"]
    flags += ["--time", f"{seconds}s", "--seed", seed, "--max-findings", 1]
    flags += ["--changed", diff] if diff else []
    command, began = [sys.executable, "-m", "allocheck", "fuzz", *map(str, flags)], time.monotonic()
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    took_s, report = round(time.monotonic() - began), json.loads(done.stdout or "{}")
    row = {"name": binary.name, "seed": seed, "seconds": took_s, "steps": report.get("steps")}
    if done.returncode != 1:
        why = {"why": done.stderr.splitlines()[-1:]} if done.returncode else {}
        return row | {"result": "could not run" if done.returncode else "passed"} | why
    new = next(it for it in report["findings"] if not it["known"])
    row |= {"rule": new["rule"], "trigger": new["trigger"]}
    unchanged = binary.with_name(UNCHANGED)
    if binary == unchanged or breaks_too(unchanged, Path(new["scenario"]), new["rule"]):
        return row | {"result": "failed on a fault of the unchanged build"}
    return row | {"result": "caught" if took_s <= seconds else "caught late"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--changed", action="store_true")
    parser.add_argument("--seconds", type=int, default=180)
    parser.add_argument("--runs", type=int, default=1)
    arguments = parser.parse_args()
    folder, results = arguments.folder.absolute(), []
    every = (it.name for it in folder.iterdir() if it.is_file() and os.access(it, os.X_OK))
    for name in (arguments.names or sorted(set(every) - {UNCHANGED})) * arguments.runs:
        diff = folder / f"{name}.diff" if arguments.changed else None
        seed = secrets.randbelow(10**6)
        row = gate(folder / name, arguments.seconds, seed, diff, folder / "runs" / f"{name}-{seed}")
        print(json.dumps(row), flush=True)
        results.append(row["result"])
    for result in dict.fromkeys(results):
        print(f"{result}: {results.count(result)} of {len(results)}")


if __name__ == "__main__":
    main()
