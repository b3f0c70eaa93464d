"""Ending a long command politely."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def deferred_interrupts() -> Iterator[Callable[[], bool]]:
    """Ctrl-C or SIGTERM only sets a flag, so that the command can report what it has. A second
    one ends the process at once."""
    received: list[int] = []
    signals = (signal.SIGINT, signal.SIGTERM)

    def note(number: int, _: object) -> None:
        received.append(number)
        for each in signals:
            signal.signal(each, signal.SIG_DFL)

    previous = [signal.signal(each, note) for each in signals]
    try:
        yield lambda: bool(received)
    finally:
        for each, handler in zip(signals, previous, strict=True):
            signal.signal(each, handler)
