import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from functools import cache

import hypothesis
import pytest
from hypothesis.internal.conjecture import providers
from playwright.sync_api import sync_playwright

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


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("google-chrome")
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-quic"])


@pytest.fixture
def opened(browser):
    """Opens a page. It must log nothing, and load nothing but itself."""
    page, troubles = browser.new_page(), []
    page.on("console", lambda message: troubles.append(message.text))
    page.on("pageerror", troubles.append)

    def open_page(path):
        page.on("request", lambda it: it.url == path.as_uri() or troubles.append(it.url))
        page.goto(path.as_uri())
        return page

    yield open_page
    page.close()
    assert troubles == []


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
# Hypothesis also draws the constants of whichever modules are imported. With those, a seed's runs
# would depend on which tests came before.
providers._get_local_constants = providers.Constants
