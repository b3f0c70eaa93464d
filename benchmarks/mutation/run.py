"""`make mutants`: run mutmut on a seeded sample of impl/'s mutants, and print the share killed."""

import argparse
import json
import random
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
WORK = ROOT / ".allocheck" / "mutmut"
SETTINGS = """
[tool.mutmut]
source_paths = ["src/allocheck"]
only_mutate = ["src/allocheck/impl/*"]
pytest_add_cli_args_test_selection = ["tests/test_fuzzers.py"]
timeout_multiplier = 3.0
use_git_change_detection = false
"""
SURVIVED = {0, 5, 33}  # exit statuses: the tests passed, or none of them reaches the function


def stage() -> None:
    """A plain copy, since mutmut names modules by their paths and follows no symlinks."""
    shutil.rmtree(WORK, ignore_errors=True)
    junk = shutil.ignore_patterns("__pycache__")
    shutil.copytree(ROOT / "src" / "allocheck", WORK / "src" / "allocheck", ignore=junk)
    # mutmut skips decorated functions, and a cache filled before it forks would hide a mutant.
    for path in (WORK / "src" / "allocheck" / "impl").glob("*.py"):
        path.write_text(re.sub(r"^@lru_cache.*\n", "", path.read_text(), flags=re.MULTILINE))
    (WORK / "tests").mkdir()
    shutil.copy(HERE / "fuzzers.py", WORK / "tests" / "test_fuzzers.py")
    (WORK / "pyproject.toml").write_text(SETTINGS)


def mutmut(*arguments: str) -> str:
    command = [sys.executable, "-m", "mutmut", *arguments]
    done = subprocess.run(command, cwd=WORK, capture_output=True, text=True, check=False)
    return done.stdout + done.stderr


def statuses() -> dict[str, int | None]:
    found: dict[str, int | None] = {}
    for path in (WORK / "mutants").rglob("*.py.meta"):
        found |= json.loads(path.read_text())["exit_code_by_key"]
    return found


def change_of(mutant: str) -> str:
    """Its function and its changed lines. Unlike its number, this survives edits elsewhere."""
    function = mutant.removeprefix("allocheck.impl.").rpartition("__mutmut")[0]
    lines = [it for it in mutmut("show", mutant).splitlines() if it[:2] in ("- ", "+ ")]
    return f"{function.replace('xǁ', '').replace('ǁ', '.').replace('.x_', '.')}: " + " ".join(
        " ".join(lines).split()
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--sample", type=int, default=300)
    options = parser.parse_args()
    stage()
    # mutmut has no command that only generates; with nothing to run, it stops just after that.
    said = mutmut("run", "no-such-mutant")
    every = sorted(statuses())
    sample = random.Random(options.seed).sample(every, min(options.sample, len(every)))
    if sample:
        said = mutmut("run", *sample)
    results = statuses()
    if not sample or any(results[mutant] is None for mutant in sample):
        print(said[-3000:], "\nmutmut did not finish.")
        return 2
    equivalent = tomllib.loads((HERE / "equivalent.toml").read_text())
    survivors = [change_of(mutant) for mutant in sorted(sample) if results[mutant] in SURVIVED]
    for change in survivors:
        print(
            f"equivalent: {change}\n  {equivalent[change]}"
            if change in equivalent
            else f"SURVIVED: {change}"
        )
    killed, left_out = len(sample) - len(survivors), sum(it in equivalent for it in survivors)
    share = killed / (len(sample) - left_out)
    print(f"{len(sample)} of {len(every)} mutants (seed {options.seed}): {killed} killed, ", end="")
    print(f"{left_out} equivalent, {len(survivors) - left_out} survived: {share:.1%} killed.")
    return 0 if share >= 0.95 else 1


if __name__ == "__main__":
    sys.exit(main())
