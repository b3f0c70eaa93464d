"""One worker process. It opens its target once, and keeps it between units of work.

Each worker is a `ProcessPoolExecutor` of one process, because an executor gives up on all its
processes when one of them dies. The others then keep their targets and their units.
"""

import gc
import math
import multiprocessing
import os
import signal
import sys
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.context import BaseContext
from typing import TypeVar

from allocheck.checks.judge import Judge
from allocheck.checks.targets.choice import TargetChoice
from allocheck.errors import TargetError
from allocheck.fuzz.units import Unit

_Result = TypeVar("_Result")
# Beyond a unit's own time, or a cancellation: enough to start a server and end one scenario.
HUNG_AFTER_S = 120.0
RETIRES_AFTER_S = 900.0  # a worker on Nomad grows by about 1 MiB a minute
_CLOSING_S = 20
_LONGEST_TEMPORARY_PATH = 64  # a fork server has its socket there, and such a path must be short
_INTERRUPTS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_STARTING = threading.Lock()

# After a kill -9, multiprocessing removes its semaphores. It need not tell the user.
sys.warnoptions.append("ignore:resource_tracker")


class WorkerLost(TargetError):
    """It died, or hung and was ended."""


class Worker:
    """The process starts with the first unit, and a lost one is replaced for the next."""

    def __init__(self, target: TargetChoice, cancelled: Connection) -> None:
        """`cancelled` is a pipe that becomes readable when the units are to end early."""
        self._target, self._cancelled = target, cancelled
        self._executor: ProcessPoolExecutor | None = None
        self._pid, self._born = 0, 0.0

    def run(self, unit: Unit[_Result]) -> _Result:
        if time.monotonic() - self._born > RETIRES_AFTER_S:
            self.close()
        try:
            future = (self._executor or self._start()).submit(_run, unit)
            deadline = time.monotonic() + getattr(unit, "seconds", math.inf) + HUNG_AFTER_S
            while wait([future], timeout=0.2).not_done:
                if self._cancelled.poll():
                    deadline = min(deadline, time.monotonic() + HUNG_AFTER_S)
                if time.monotonic() > deadline:
                    self.close(patience_s=0)
                    raise WorkerLost("a worker hung")
            return future.result()
        except (BrokenProcessPool, SystemExit, KeyboardInterrupt):  # the last two are a target's
            self.close(patience_s=0)
            raise WorkerLost("a worker died") from None

    def _start(self) -> ProcessPoolExecutor:
        context = _forking() if self._target.nomad else multiprocessing.get_context("spawn")
        # For multiprocessing's own helper, which starts now and ignores only the other two.
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGHUP])
        self._executor = ProcessPoolExecutor(1, context, _begin, (self._target, self._cancelled))
        # The process inherits this thread's mask, so Ctrl-C cannot end it while it starts.
        signal.pthread_sigmask(signal.SIG_BLOCK, _INTERRUPTS)
        # It starts as `python -c`, which would take a signal.py of the user's for Python's own.
        with _STARTING:
            os.environ["PYTHONSAFEPATH"] = "1"
            pid = self._executor.submit(os.getpid)
            del os.environ["PYTHONSAFEPATH"]
        self._born, self._pid = time.monotonic(), pid.result()
        # With this end open here too, the executor waits for ever on a half-written answer.
        self._executor._result_queue._writer.close()  # type: ignore[attr-defined]
        return self._executor

    def close(self, patience_s: float = _CLOSING_S) -> None:
        executor, self._executor = self._executor, None
        if executor:
            with executor, suppress(BrokenProcessPool, ProcessLookupError):
                if wait([executor.submit(_end)], patience_s).not_done:
                    os.kill(self._pid, signal.SIGKILL)


def _forking() -> BaseContext:
    """Nomad takes many workers a core, and their imports would take seconds. So one process imports
    for all. It keeps its first environment and streams, which a user's own target could notice."""
    if len(os.fsencode(tempfile.gettempdir())) > _LONGEST_TEMPORARY_PATH:
        return multiprocessing.get_context("spawn")
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["allocheck.fuzz.preloaded"])
    return context


# The rest runs in the worker process.

_target: TargetChoice
_cancelled = threading.Event()
_judge: Judge | None = None


def _begin(target: TargetChoice, cancelled: Connection) -> None:
    global _target
    _target = target
    os.environ.pop("PYTHONSAFEPATH", None)  # it is not meant for programs that a target runs
    threading.Thread(target=_watch_parent, args=(cancelled,), daemon=True).start()
    os.setsid()  # Ctrl-C is for the parent, which then asks for what the units have so far
    for each in _INTERRUPTS:
        signal.signal(each, signal.signal(each, signal.SIG_IGN))  # drops one that is pending
    signal.pthread_sigmask(signal.SIG_UNBLOCK, _INTERRUPTS)
    # What a target prints must not reach the output of `--json`, nor may it read the terminal.
    os.dup2(2, 1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    if target.nomad and sys.platform == "linux":
        # A worker and its server wake each other a dozen times a step. As batch processes, they no
        # longer push others off the core each time, which saves a fifth of the CPU time.
        with suppress(OSError):
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    # Records are frozen and form no cycles, so the collector would mostly search in vain.
    gc.freeze()
    gc.set_threshold(100_000, 20, 20)


def _watch_parent(cancelled: Connection) -> None:
    """End with the parent, even if that is killed. A Nomad server ends with this process."""
    cancelled.poll(timeout=None)  # the parent's end closes this pipe too
    _cancelled.set()
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _run(unit: Unit[_Result]) -> _Result:
    global _judge
    _judge = _judge or _target.open()
    return unit.run(_judge, _cancelled.is_set)


def _end() -> None:
    with suppress(Exception):  # its work is done, and nobody is left to tell
        if _judge:
            _judge.close()
    sys.stderr.flush()
    os._exit(0)  # without waiting for threads that a target has left running
