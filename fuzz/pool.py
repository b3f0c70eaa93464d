"""Worker processes on this machine, each with a target of its own."""

import queue
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Protocol, TypeVar

from allocheck.checks.targets.choice import TargetChoice
from allocheck.fuzz.slot import Slot
from allocheck.fuzz.work import Unit
from allocheck.nomad.server import cores

_SERVERS_A_CORE = 6  # a real server mostly waits
_Result = TypeVar("_Result")


def usual_size(target: TargetChoice) -> int:
    return cores() * (_SERVERS_A_CORE if target.nomad else 1)


class Workers(Protocol):
    """What a campaign needs, from this machine or from a Dask cluster."""

    @property
    def size(self) -> int: ...

    def submit(self, unit: Unit[_Result]) -> "Future[_Result]": ...

    def cancel(self) -> None:
        """Ask running units to hand back what they have."""

    def close(self) -> None: ...

    def mishaps(self) -> list[str]:
        """What was replaced without any unit's failing."""
        return []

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
                yield future.result()


class Pool(Workers):
    def __init__(self, target: TargetChoice, workers: int) -> None:
        self._slots = [Slot(target) for _ in range(workers)]
        self._idle: queue.LifoQueue[Slot] = queue.LifoQueue()  # a process starts only when needed
        for slot in self._slots:
            self._idle.put(slot)
        self._cancelled = threading.Event()
        self._threads = ThreadPoolExecutor(workers)

    @property
    def size(self) -> int:
        return len(self._slots)

    def submit(self, unit: Unit[_Result]) -> "Future[_Result]":
        return self._threads.submit(self._run, unit)

    def _run(self, unit: Unit[_Result]) -> _Result:
        slot = self._idle.get()
        try:
            return slot.run(unit, self._cancelled.is_set)
        finally:
            self._idle.put(slot)

    def cancel(self) -> None:
        self._cancelled.set()

    def close(self) -> None:
        self.cancel()
        self._threads.shutdown(cancel_futures=True)
        with ThreadPoolExecutor(self.size) as closing:
            list(closing.map(Slot.close, self._slots))
