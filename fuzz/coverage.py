"""The Atheris engine, as its parent sees it: a corpus, and a child process that fuzzes.

libFuzzer never returns and runs no exit handlers, and a module gets coverage only if it is first
imported under instrumentation. So each stretch of search is a new process, which hands back its
tally through a pipe and ends itself.
"""

import hashlib
import importlib.util
import os
import pickle
import random
import re
import select
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from allocheck.checks.findings import Provenance
from allocheck.checks.judge import Judge
from allocheck.checks.targets.choice import TargetChoice
from allocheck.errors import InputError, TargetError
from allocheck.fuzz.engine import guided
from allocheck.fuzz.source import RandomSource
from allocheck.fuzz.tally import Tally
from allocheck.target import ALL_FEATURES
from allocheck.triage.experiment import within
from allocheck.triage.identity import Cause
from allocheck.triage.scenario_file import format_scenario

MOST_BYTES = 2048
# An input's first byte, modulo 16, picks its harness: 0-5 the narrow ones, 6 the scenario
# reader, and the rest the generator.
SELECTORS, READER = 16, 6
_CHILD = (sys.executable, "-m", "allocheck.fuzz.coverage_child")


def require_atheris(target: TargetChoice) -> None:
    if importlib.util.find_spec("atheris") is None:
        raise InputError("--engine atheris: Atheris is not installed; it needs Linux on x86_64")
    if target.nomad:
        raise InputError("--engine atheris: it needs a Python target, whose coverage it can see")


@dataclass(frozen=True)
class CoverageSearch:
    """It ends early at a new symptom with no suspect, so that the campaign hears of it at once."""

    target: TargetChoice
    provenance: Provenance
    corpus: Path
    number: int  # of this stretch, which varies the seed
    seconds: float
    met: frozenset[str] = frozenset()  # symptoms
    steps: int | None = None
    causes: tuple[Cause, ...] = ()  # which the target is known to have

    def run(self, judge: Judge, cancelled: Callable[[], bool]) -> Tally:
        _sow(self.corpus, self.provenance.seed)
        seed = random.Random(f"{self.provenance.seed}/{self.number}").randrange(1, 2**31)
        flags = [f"-seed={seed}", f"-max_len={MOST_BYTES}", "-len_control=0", "-timeout=120"]
        flags += [f"-artifact_prefix={self.corpus.parent}/", str(self.corpus)]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with (
            tempfile.TemporaryFile() as log,
            subprocess.Popen(
                [*_CHILD, *flags], stderr=log, start_new_session=True, **pipes
            ) as child,  # type: ignore[call-overload]
        ):
            pickle.dump(self, child.stdin)
            child.stdin.flush()
            answer = _read_answer(child, cancelled)
            log.seek(0)
            said = log.read().decode(errors="replace")
        if not answer:
            raise TargetError("the Atheris process failed. Its log ends:\n" + said[-1500:])
        tally: Tally = pickle.loads(answer)  # from our own child, a moment ago
        tally.coverage = max(map(int, re.findall(r" cov: (\d+)", said)), default=0)
        if "no interesting inputs were found" in said:
            raise TargetError("Atheris sees no coverage, so its search would be blind")
        return tally


@dataclass(frozen=True)
class Minimise:
    """Drop the inputs that add no coverage. Out of time, it leaves the corpus as it is."""

    corpus: Path
    seconds: float

    def run(self, judge: Judge, cancelled: Callable[[], bool]) -> None:
        has_time, inputs = within(self.seconds, cancelled), list(self.corpus.iterdir())
        work = Path(tempfile.mkdtemp(prefix=".merging-", dir=self.corpus.parent))
        try:
            # libFuzzer merges by running its own argv[0] again, so that must be a program.
            launcher, kept = work / "child", work / "kept"
            launcher.write_text(f'#!/bin/sh\nexec {shlex.join(_CHILD)} --merging "$0" "$@"\n')
            launcher.chmod(0o700)
            kept.mkdir()
            if _finishes([launcher, "-merge=1", kept, self.corpus], has_time):
                useful = {path.read_bytes() for path in kept.iterdir()}
                for path in inputs if useful else ():
                    if path.exists() and path.read_bytes() not in useful:
                        path.unlink(missing_ok=True)
        finally:
            shutil.rmtree(work, ignore_errors=True)


def _read_answer(child: "subprocess.Popen[bytes]", cancelled: Callable[[], bool]) -> bytes:
    """Closing its input asks the child to end."""
    assert child.stdin and child.stdout
    while not select.select([child.stdout], [], [], 0.2)[0]:
        if cancelled():
            child.stdin.close()
    return child.stdout.read()


def _finishes(command: list[str | Path], has_time: Callable[[], bool]) -> bool:
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, stdout=quiet, stderr=quiet, start_new_session=True) as child:
        while child.poll() is None and has_time():
            time.sleep(0.1)
        if child.poll() is None:
            os.killpg(child.pid, signal.SIGKILL)
    return child.returncode == 0


def _sow(corpus: Path, seed: int) -> None:
    """From nothing, libFuzzer would spend its first minute on inputs too short to say anything."""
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
