"""What runs units of work: the interface, and the pool of worker processes on this machine."""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from multiprocessing import Pipe
from typing import Protocol, Self, TypeVar

from allocheck.checks.targets.choice import TargetChoice
from allocheck.fuzz.units import Unit
from allocheck.fuzz.worker import Worker
from allocheck.nomad.server import cores

_SERVERS_A_CORE = 8  # a real server mostly waits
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
            # A second interrupt ends the workers on purpose.
            if not (future.cancelled() or (interrupted() and future.exception())):
                yield future.result()


class Pool(Workers):
    """Worker processes on this machine. A thread here waits on each one that is busy."""

    def __init__(self, target: TargetChoice | None = None, workers: int | None = None) -> None:
        target = target or TargetChoice()
        # Closing this pipe cancels. An `Event` has a lock, which a killed worker may keep for ever.
        cancelled, self._cancel = Pipe(duplex=False)
        self._workers = [Worker(target, cancelled) for _ in range(workers or usual_size(target))]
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
        self._cancel.close()

    def close(self) -> None:
        self.cancel()
        self._threads.shutdown(cancel_futures=True)
        with ThreadPoolExecutor(self.size) as closing:
            list(closing.map(Worker.close, self._workers))
