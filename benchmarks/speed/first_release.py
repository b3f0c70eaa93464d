"""Running the first release beside the working tree: from a clone, with this environment's
packages."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

FIRST_RELEASE = "4a2359b"
ROOT = Path(__file__).parents[2]


@contextmanager
def first_release() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["git", "clone", "-q", ROOT, folder], check=True)
        subprocess.run(["git", "-C", folder, "checkout", "-q", FIRST_RELEASE], check=True)
        yield Path(folder)


def timed(source: Path, *arguments: object) -> tuple[float, bytes]:
    """The seconds and the output of a command of that checkout. It may have findings."""
    command = [sys.executable, "-m", "allocheck", *map(str, arguments)]
    environment, started = os.environ | {"PYTHONPATH": str(source / "src")}, time.perf_counter()
    done = subprocess.run(command, env=environment, capture_output=True, check=False)
    if done.returncode > 1:
        raise SystemExit(f"{command} failed: {done.stderr[-500:]!r}")
    return time.perf_counter() - started, done.stdout
