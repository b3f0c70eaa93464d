import json
import os
import subprocess
import sys
from dataclasses import dataclass
from functools import cache

import hypothesis
import pytest

from allocheck.errors import AllocheckError
from allocheck.nomad.binaries import find_binary

COMMAND = [sys.executable, "-m", "allocheck"]


@cache
def _binary(version):
    try:
        return find_binary(version)
    except AllocheckError as error:
        return error


@pytest.fixture(scope="session")
def nomad():
    """Gives the binary of a release. Where it cannot be installed: a skip, or in CI a failure."""

    def binary(version):
        found = _binary(version)
        if isinstance(found, AllocheckError):
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"no real Nomad: {found}")
        return found

    return binary


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(tmp_path):
    """Runs the real command line, in a folder of its own."""

    def run(*arguments):
        done = subprocess.run(
            [*COMMAND, *map(str, arguments)], cwd=tmp_path, capture_output=True, text=True
        )
        assert "Traceback" not in done.stderr, done.stderr
        return Outcome(done.returncode, done.stdout, done.stderr)

    return run


NIGHTLY = os.environ.get("ALLOCHECK_PROFILE") == "nightly"
nightly_only = pytest.mark.skipif(not NIGHTLY, reason="slow: `make nightly` runs it")
hypothesis.settings.register_profile(
    "allocheck",
    max_examples=3000 if NIGHTLY else 100,
    derandomize=not NIGHTLY,
    database=None,
    deadline=None,
    suppress_health_check=list(hypothesis.HealthCheck),
)
hypothesis.settings.load_profile("allocheck")
