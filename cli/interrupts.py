"""Ending a long command politely."""

import multiprocessing
import os
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_WAITING = (
    b"\nInterrupted. Waiting for the workers to end the scenarios that they are playing. "
    b"Interrupt again to stop at once; what is found so far is kept.\n"
)


@contextmanager
def deferred_interrupts() -> Iterator[Callable[[], bool]]:
    """The first signal only sets a flag, so that the command can report what it has. A second one
    ends the workers, so that it can do so at once. A third ends the process."""
    received: list[int] = []
    # One that is ignored, as SIGHUP is under `nohup`, stays so.
    taken = [it for it in _SIGNALS if it != signal.SIGHUP or signal.getsignal(it) != signal.SIG_IGN]

    def note(number: int, _: object) -> None:
        if number == signal.SIGHUP:
            _leave_the_terminal()
            if received:  # the terminal and the shell each send one
                return
        received.append(number)
        if len(received) == 1:
            with suppress(OSError):
                os.write(2, _WAITING)
            return
        for worker in multiprocessing.active_children():
            worker.kill()
        for each in taken:
            signal.signal(each, signal.SIG_DFL)

    previous = [signal.signal(each, note) for each in taken]
    try:
        yield lambda: bool(received)
    finally:
        for each, handler in zip(taken, previous, strict=True):
            # The report is still to be written, and the shell's own SIGHUP may be on its way.
            is_hung_up = each == signal.SIGHUP and each in received
            signal.signal(each, signal.SIG_IGN if is_hung_up else handler)


def _leave_the_terminal() -> None:
    """Once it has closed, each write to it fails."""
    for descriptor in (1, 2):
        try:
            os.write(descriptor, b"")
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
