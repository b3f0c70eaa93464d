"""The Atheris engine: coverage-guided search, which runs in a child process.

libFuzzer never returns and runs no exit handlers, and a module gets coverage only if it is first
imported under instrumentation. So each stretch of search is a new process, which hands back its
statistics through a pipe and ends itself. This file is the parent's side.
"""

import importlib.util
import pickle
import random
import re
import select
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from subprocess import PIPE, Popen

from allocheck.checks.findings import Provenance
from allocheck.checks.judge import Judge
from allocheck.checks.targets.choice import TargetChoice
from allocheck.errors import AllocheckError, InputError, TargetError
from allocheck.fuzz.engines.atheris_corpus import CHILD, MOST_BYTES, seed_corpus
from allocheck.fuzz.stats import Stats
from allocheck.target import Feature
from allocheck.triage.identity import Cause


def require_atheris(target: TargetChoice) -> None:
    if importlib.util.find_spec("atheris") is None:
        raise InputError("--engine atheris: Atheris is not installed; it needs Linux on x86_64")
    if target.nomad:
        raise InputError("--engine atheris: it needs a Python target, whose coverage it can see")


@dataclass(frozen=True)
class AtherisSearch:
    """It ends early at a new symptom with no known cause, so that the campaign hears of it soon."""

    target: TargetChoice
    provenance: Provenance
    corpus: Path
    number: int  # of this stretch, which varies the seed
    seconds: float
    met: frozenset[str] = frozenset()  # the symptoms that are not new
    steps: int | None = None  # the most to judge
    causes: tuple[Cause, ...] = ()  # which the target is known to have
    features: frozenset[Feature] = frozenset()  # on in every scenario
    packages: tuple[str, ...] = ()  # to instrument, for a user's own target

    def run(self, judge: Judge, cancelled: Callable[[], bool]) -> Stats:
        seed_corpus(self.corpus, self.provenance.seed)
        seed = random.Random(f"{self.provenance.seed}/{self.number}").randrange(1, 2**31)
        command = [*CHILD, ",".join(self.packages), "search", f"-seed={seed}"]
        command += [f"-max_len={MOST_BYTES}", "-len_control=0"]
        command += ["-use_value_profile=1"] * bool(self.packages)
        command += ["-timeout=120", f"-artifact_prefix={self.corpus.parent}/", str(self.corpus)]
        with (
            tempfile.TemporaryFile() as log,
            Popen(command, stdin=PIPE, stdout=PIPE, stderr=log, start_new_session=True) as child,
        ):
            assert child.stdin and child.stdout
            pickle.dump(self, child.stdin)
            child.stdin.flush()
            while not select.select([child.stdout], [], [], 0.2)[0]:
                if cancelled():
                    child.stdin.close()  # which asks it to end
            answer = child.stdout.read()
            log.seek(0)
            said = log.read().decode(errors="replace")
        if not answer:
            raise TargetError("the Atheris process failed. Its log ends:\n" + said[-1500:])
        stats: Stats | AllocheckError = pickle.loads(answer)  # from our own child, a moment ago
        if isinstance(stats, AllocheckError):
            raise stats
        stats.edges = max(map(int, re.findall(r" cov: (\d+)", said)), default=0)
        if "no interesting inputs were found" in said:
            raise TargetError("Atheris sees no coverage, so its search would be blind")
        return stats
