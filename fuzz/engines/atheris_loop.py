"""What the Atheris engine's child process does with each input."""

import os
import pickle
import select
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import BinaryIO, NoReturn

import atheris

from allocheck.checks.judge import Judge, Run
from allocheck.checks.targets.choice import TargetChoice
from allocheck.errors import AllocheckError
from allocheck.fuzz.engines.atheris_corpus import READER, SELECTORS
from allocheck.fuzz.engines.atheris_search import AtherisSearch
from allocheck.fuzz.engines.harnesses import HARNESSES, reader
from allocheck.fuzz.engines.instrumented import values_in
from allocheck.fuzz.engines.play import play_generated
from allocheck.fuzz.generator import generate
from allocheck.fuzz.generator.source import ByteSource, ValueSource
from allocheck.fuzz.stats import Stats
from allocheck.target import Feature


def _player(
    judge: Judge, packages: Sequence[str], always: frozenset[Feature] = frozenset()
) -> Callable[[bytes], Run | None]:
    generator = partial(generate, always=always)
    if judge.reference is None:  # a user's own target
        constants = values_in(packages)
        return lambda data: play_generated(judge, ValueSource(data[1:], constants), generator)

    def play(data: bytes) -> Run | None:
        selector, source = data[0] % SELECTORS if data else 0, ByteSource(data[1:])
        # The narrow harnesses use every feature, and are about the implementation's kernels.
        if selector > READER or always:
            return play_generated(judge, source, generator)
        if selector == READER:
            reader(data[1:])
            return None
        return judge.play(HARNESSES[selector](source))

    return play


def search(arguments: list[str], answer: BinaryIO) -> None:
    unit: AtherisSearch = pickle.load(sys.stdin.buffer)
    judge, stats = unit.target.open(), Stats()
    play = _player(judge, unit.packages, unit.features)
    deadline = time.monotonic() + unit.seconds  # instrumenting a large package takes a while

    def end(result: Stats | AllocheckError) -> NoReturn:
        try:
            pickle.dump(result, answer)
            answer.close()
        finally:
            os._exit(0)

    def test_one_input(data: bytes) -> None:
        try:
            if run := play(data):
                stats.count(run, judge, unit.provenance, unit.causes)
        except AllocheckError as error:
            end(error)
        if (
            stats.has_news(unit.met)
            or stats.steps >= (unit.steps or sys.maxsize)
            or time.monotonic() > deadline
            or select.select([sys.stdin], [], [], 0)[0]  # the parent has closed it, or died
        ):
            end(stats)

    atheris.Setup(arguments, test_one_input)
    atheris.Fuzz()


def merge(factory: str, packages: Sequence[str], arguments: list[str]) -> None:
    atheris.Setup(arguments, _player(TargetChoice(factory=factory or None).open(), packages))
    atheris.Fuzz()
