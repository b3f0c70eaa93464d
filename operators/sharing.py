"""Sharing the losses of a `what-if` among the machine's cores."""

import multiprocessing
import signal
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from allocheck.nomad.server import cores
from allocheck.operators.what_if import Case, Loss, WhatIf

_LEAST_ALLOCS = 2000  # with fewer, one process is done before more would have started
_SHARES_A_CORE = 5  # each share prepares the cluster again, and shows progress when it is done
_inherited: WhatIf


def shared_cases(
    what_if: WhatIf, losses: Sequence[Loss], runs: int, seed: int, tick: Callable[[], None]
) -> list[Case]:
    """As `WhatIf.cases` gives them. The processes are forked, so that each has the cluster without
    reading it again. That is safe only on Linux."""
    global _inherited
    workers = min(cores(), len(losses))
    if workers < 2 or what_if.allocs < _LEAST_ALLOCS or sys.platform != "linux":
        return what_if.cases(losses, runs, seed, tick)
    _inherited, size = what_if, -(-len(losses) // (workers * _SHARES_A_CORE))
    shares = [losses[start : start + size] for start in range(0, len(losses), size)]
    cases = list[Case]()
    with ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), _end_quietly) as pool:
        for found in pool.map(partial(_cases, runs, seed), shares):
            cases += found
            for _ in range(runs * len(found)):
                tick()
    return cases


def _end_quietly() -> None:
    """At Ctrl-C, only the parent has something to say."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def _cases(runs: int, seed: int, losses: Sequence[Loss]) -> list[Case]:
    return _inherited.cases(losses, runs, seed)
