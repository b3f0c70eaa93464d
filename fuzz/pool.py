"""Worker processes, each with a target of its own. They end with their parent, however it ends."""

import multiprocessing
import multiprocessing.util
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from contextlib import suppress
from multiprocessing.sharedctypes import RawValue
from typing import Any, TypeVar

from allocheck.checks.judge import Judge
from allocheck.checks.targets import TargetChoice
from allocheck.fuzz.work import Unit
from allocheck.spec.errors import TargetError

_Result = TypeVar("_Result")
_worker: tuple[Judge, Any]  # set in each worker process: its judge, and the flag that cancels


class Pool:
    def __init__(self, target: TargetChoice, workers: int) -> None:
        self._cancelled = RawValue("b", 0)
        # Spawned, not forked: a fork would inherit the pipes that tie servers to their owner.
        context = multiprocessing.get_context("spawn")
        self._executor = ProcessPoolExecutor(workers, context, _start, (target, self._cancelled))

    def submit(self, unit: Unit[_Result]) -> "Future[_Result]":
        # A new worker inherits the mask, so Ctrl-C cannot reach it before it ignores the signal.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
        try:
            return self._executor.submit(_run, unit)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def each(
        self, units: Sequence[Unit[_Result]], interrupted: Callable[[], bool]
    ) -> Iterator[_Result]:
        """The results, in order. After an interrupt, only of the units that had begun."""
        futures = [self.submit(unit) for unit in units]
        for future in futures:
            while not future.done():
                if interrupted():
                    self.cancel()
                    for other in futures:
                        other.cancel()
                time.sleep(0.05)
            if not future.cancelled():
                yield result_of(future)

    def cancel(self) -> None:
        """Ask running units to hand back what they have."""
        self._cancelled.value = 1

    def close(self) -> None:
        self.cancel()
        self._executor.shutdown(cancel_futures=True)


def result_of(future: "Future[_Result]") -> _Result:
    try:
        return future.result()
    except BrokenExecutor:
        raise TargetError("a worker process died; the findings so far are stored") from None


def _start(target: TargetChoice, cancelled: Any) -> None:
    global _worker
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    judge = target.open()
    multiprocessing.util.Finalize(None, _close, (judge,), exitpriority=0)
    _worker = judge, cancelled


def _close(judge: Judge) -> None:
    with suppress(TargetError):  # its work is done, and nobody is left to tell
        judge.close()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _run(unit: Unit[_Result]) -> _Result:
    judge, cancelled = _worker
    return unit.run(judge, lambda: bool(cancelled.value))
