"""Atheris's corpus: a folder of inputs, each a string of bytes that decodes into a scenario.

An input's first byte, modulo `SELECTORS`, says what reads the rest: 0-5 are the narrow harnesses,
6 is the scenario reader, and the others are the generator. For a user's own target, it is always
the generator.
"""

import hashlib
import os
import random
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from allocheck.checks.judge import Judge
from allocheck.errors import InputError
from allocheck.fuzz.engines.play import guided
from allocheck.fuzz.generator.source import RandomSource
from allocheck.target import ALL_FEATURES
from allocheck.triage.experiment import within
from allocheck.triage.scenario_file import format_scenario

MOST_BYTES = 2048
SELECTORS, READER = 16, 6
# It runs inputs under libFuzzer.
CHILD = (sys.executable, "-m", "allocheck.fuzz.engines.atheris_child")


def seed_corpus(corpus: Path, seed: int) -> None:
    """Fill an empty corpus. From nothing, libFuzzer would spend its first minute on inputs that are
    too short to say anything."""
    try:
        corpus.mkdir(parents=True, exist_ok=True)
        if any(corpus.iterdir()):
            return
        draw = random.Random(seed)
        inputs = [bytes([number]) + draw.randbytes(600) for number in range(4 * SELECTORS)]
        events = list(guided(RandomSource(seed, 0), ALL_FEATURES))[:4]
        inputs.append(bytes([READER]) + format_scenario(events).encode()[: MOST_BYTES - 1])
        for data in inputs:
            (corpus / hashlib.sha1(data, usedforsecurity=False).hexdigest()).write_bytes(data)
    except OSError as error:
        raise InputError(f"{corpus}: cannot write there: {error.strerror}") from None


@dataclass(frozen=True)
class Minimise:
    """Drop the inputs that add no coverage. Out of time, it leaves the corpus as it is."""

    corpus: Path
    seconds: float
    factory: str = ""  # of a user's own target, whose `packages` give the coverage
    packages: tuple[str, ...] = ()

    def run(self, judge: Judge, cancelled: Callable[[], bool]) -> None:
        has_time, inputs = within(self.seconds, cancelled), list(self.corpus.iterdir())
        beside = self.corpus.parent
        with tempfile.TemporaryDirectory("", ".merging-", beside, ignore_cleanup_errors=True) as at:
            # libFuzzer merges by running its own argv[0] again, so that must be a program.
            launcher, kept = Path(at, "child"), Path(at, "kept")
            command = shlex.join([*CHILD, ",".join(self.packages), "merge", self.factory])
            launcher.write_text(f'#!/bin/sh\nexec {command} "$0" "$@"\n')
            launcher.chmod(0o700)
            kept.mkdir()
            if _finishes([launcher, "-merge=1", kept, self.corpus], has_time):
                useful = {path.read_bytes() for path in kept.iterdir()}
                for path in inputs if useful else ():
                    if path.exists() and path.read_bytes() not in useful:
                        path.unlink(missing_ok=True)


def _finishes(command: list[str | Path], has_time: Callable[[], bool]) -> bool:
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, stdout=quiet, stderr=quiet, start_new_session=True) as child:
        while child.poll() is None and has_time():
            time.sleep(0.1)
        if child.poll() is None:
            os.killpg(child.pid, signal.SIGKILL)
    return child.returncode == 0
