"""The Atheris engine's child process, which libFuzzer drives. It searches, or merges a corpus."""

import os
import pickle
import select
import sys
import time
from functools import partial

import atheris

# Only these, and what they import, give coverage. So they are imported first.
with atheris.instrument_imports(include=["allocheck"], enable_loader_override=False):
    import allocheck.impl.scheduler
    import allocheck.spec.reference.scheduler
    import allocheck.triage.scenario_file  # noqa: F401

from allocheck.checks.judge import Judge, Run
from allocheck.checks.targets.choice import TargetChoice
from allocheck.fuzz.engines.atheris_corpus import READER, SELECTORS
from allocheck.fuzz.engines.atheris_search import AtherisSearch
from allocheck.fuzz.engines.harnesses import HARNESSES, reader
from allocheck.fuzz.engines.play import play_generated
from allocheck.fuzz.generator import generate
from allocheck.fuzz.generator.source import ByteSource
from allocheck.fuzz.stats import Stats
from allocheck.target import Feature


def play_input(judge: Judge, data: bytes, always: frozenset[Feature] = frozenset()) -> Run | None:
    selector, source = data[0] % SELECTORS if data else 0, ByteSource(data[1:])
    # The narrow harnesses use every feature, and are about the implementation's kernels.
    if selector > READER or judge.reference is None or always:
        return play_generated(judge, source, partial(generate, always=always))
    if selector == READER:
        reader(data[1:])
        return None
    return judge.play(HARNESSES[selector](source))


def search(unit: AtherisSearch, started: float) -> None:
    answer = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # a target's own prints must not mix with the answer
    package = (unit.target.factory or "allocheck").partition(":")[0].partition(".")[0]
    with atheris.instrument_imports(include=[package], enable_loader_override=False):
        judge = unit.target.open()
    stats = Stats()

    def test_one_input(data: bytes) -> None:
        if run := play_input(judge, data, unit.features):
            stats.count(run, judge, unit.provenance, unit.causes)
        if (
            stats.has_news(unit.met)
            or stats.steps >= (unit.steps or sys.maxsize)
            or time.monotonic() > started + unit.seconds
            or select.select([sys.stdin], [], [], 0)[0]  # the parent has closed it, or died
        ):
            try:
                pickle.dump(stats, answer)
                answer.close()
            finally:
                os._exit(0)

    atheris.Setup(sys.argv, test_one_input)
    atheris.Fuzz()


def merge(arguments: list[str]) -> None:
    judge = TargetChoice().open()
    atheris.Setup(arguments, lambda data: play_input(judge, data))
    atheris.Fuzz()


if __name__ == "__main__":
    if sys.argv[1] == "--merging":
        merge(sys.argv[2:])
    else:
        search(pickle.load(sys.stdin.buffer), time.monotonic())
