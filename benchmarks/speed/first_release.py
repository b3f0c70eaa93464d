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
from typing import IO

FIRST_RELEASE = "4a2359b"
ROOT = Path(__file__).parents[2]


@contextmanager
def first_release() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["git", "clone", "-q", ROOT, folder], check=True)
        subprocess.run(["git", "-C", folder, "checkout", "-q", FIRST_RELEASE], check=True)
        yield Path(folder)


def started(source: Path, *arguments: object, stdout: IO[bytes] | int) -> subprocess.Popen[str]:
    """A command of that checkout. Its standard error is a pipe."""
    command = [sys.executable, "-m", "allocheck", *map(str, arguments)]
    environment = os.environ | {"PYTHONPATH": str(source / "src")}
    return subprocess.Popen(
        command, env=environment, stdout=stdout, stderr=subprocess.PIPE, text=True
    )


def timed(source: Path, *arguments: object) -> tuple[float, str]:
    """The seconds and the output of a command of that checkout. It may have findings."""
    began = time.perf_counter()
    with started(source, *arguments, stdout=subprocess.PIPE) as process:
        said, errors = process.communicate()
    if process.returncode > 1:
        raise SystemExit(f"{process.args} failed: {errors[-500:]}")
    return time.perf_counter() - began, said
