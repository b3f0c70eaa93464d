"""What runs units of work: the interface, and the pool of worker processes on this machine."""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from ctypes import c_bool
from multiprocessing.sharedctypes import RawValue
from typing import Protocol, Self, TypeVar

from allocheck.checks.targets.choice import TargetChoice
from allocheck.fuzz.work import Unit
from allocheck.fuzz.worker import Worker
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

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def mishaps(self) -> list[str]:
        """What was lost and replaced, though no unit failed."""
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
    """A thread waits on each busy worker. The default is the implementation, once a core."""

    def __init__(self, target: TargetChoice | None = None, workers: int | None = None) -> None:
        target = target or TargetChoice()
        # Shared memory with no lock, which a killed worker could never release.
        self._cancelled = RawValue(c_bool)
        self._workers = [
            Worker(target, self._cancelled) for _ in range(workers or usual_size(target))
        ]
        # The last to finish is the next to work, so that a process starts only when it is needed.
        self._idle = list(self._workers)
        self._threads = ThreadPoolExecutor(self.size)

    @property
    def size(self) -> int:
        return len(self._workers)

    def submit(self, unit: Unit[_Result]) -> "Future[_Result]":
        return self._threads.submit(self._run, unit)

    def _run(self, unit: Unit[_Result]) -> _Result:
        worker = self._idle.pop()  # there are as many as threads
        try:
            return worker.run(unit)
        finally:
            self._idle.append(worker)

    def cancel(self) -> None:
        self._cancelled.value = True

    def close(self) -> None:
        self.cancel()
        self._threads.shutdown(cancel_futures=True)
        with ThreadPoolExecutor(self.size) as closing:
            list(closing.map(Worker.close, self._workers))
