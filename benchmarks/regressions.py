"""Whether the gate catches regressions that were seeded into Nomad's source.

    python -m benchmarks.regressions FOLDER [NAME ...] [--changed]

FOLDER holds a binary named `unchanged`, and one more for each regression. With `--changed`, each
has its diff beside it, as NAME.diff. Prints a line of JSON for each, and then the share caught.
Name `unchanged`, with `--runs 10`, to see how often the gate passes a build that it should.
"""

import argparse
import json
import os
import secrets
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

UNCHANGED = "unchanged"


def allocheck(*arguments: object) -> tuple[int, dict[str, Any]]:
    command = [sys.executable, "-m", "allocheck", *map(str, arguments), "--json"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    return done.returncode, json.loads(done.stdout or "{}") | {"said": done.stderr.strip()}


def gate(binary: Path, seconds: int, seed: int, diff: Path | None) -> dict[str, object]:
    """`caught` takes a new finding that the unchanged build lacks, reported before time is up."""
    with tempfile.TemporaryDirectory() as out:
        flags = ["--baseline", "catalogue", "--out", out]
        search = ["--time", f"{seconds}s", "--seed", seed, "--max-findings", 1]
        search += ["--changed", diff] if diff else []
        began = time.monotonic()
        status, report = allocheck("fuzz", "--nomad", binary, *flags, *search)
        took_s = round(time.monotonic() - began)
        row = {"name": binary.name, "seed": seed, "seconds": took_s, "steps": report.get("steps")}
        if status != 1:
            why = {"why": report["said"].splitlines()[-1:]} if status else {}
            return row | {"result": "could not run" if status else "passed"} | why
        new = next(it for it in report["findings"] if not it["known"])
        row |= {"rule": new["rule"], "trigger": new["trigger"]}
        unchanged = binary.with_name(UNCHANGED)
        _, again = allocheck("replay", new["id"], "--nomad", unchanged, *flags)
        if binary == unchanged or any(it["rule"] == new["rule"] for it in again["findings"]):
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
    every = (it.name for it in folder.iterdir() if os.access(it, os.X_OK) and it.name != UNCHANGED)
    for name in (arguments.names or sorted(every)) * arguments.runs:
        diff = folder / f"{name}.diff" if arguments.changed else None
        row = gate(folder / name, arguments.seconds, secrets.randbelow(10**6), diff)
        print(json.dumps(row), flush=True)
        results.append(row["result"])
    for result in dict.fromkeys(results):
        print(f"{result}: {results.count(result)} of {len(results)}")


if __name__ == "__main__":
    main()
