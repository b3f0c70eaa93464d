"""A worker process: it holds one target, and runs the units that its parent sends.

It ends as soon as its input closes, and so with its parent, however that ends. Both pipes carry
pickles between our own processes; nothing stored is ever unpickled.
"""

import gc
import os
import pickle
import queue
import sys
import threading
import traceback
from contextlib import suppress
from typing import Any

CANCEL, CLOSE = "cancel", "close"


def _listen(units: "queue.SimpleQueue[Any]", cancelled: threading.Event, channel: Any) -> None:
    with suppress(EOFError, pickle.UnpicklingError):
        while True:
            if (message := pickle.load(channel)) == CANCEL:
                cancelled.set()
            else:
                units.put(message)
    os._exit(1)


def main() -> None:
    # What a target prints or reads must not touch the pipes.
    orders, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    sys.path[:] = pickle.load(orders)
    target, judge = pickle.load(orders), None
    # Records are frozen and form no cycles, so the collector would mostly search in vain.
    gc.freeze()
    gc.set_threshold(100_000, 20, 20)
    units: queue.SimpleQueue[Any] = queue.SimpleQueue()
    cancelled = threading.Event()
    threading.Thread(target=_listen, args=(units, cancelled, orders), daemon=True).start()
    while (unit := units.get()) != CLOSE:
        try:
            judge = judge or target.open()
            answer = pickle.dumps((unit.run(judge, cancelled.is_set), None))
        except Exception as error:
            error.add_note(f"In the worker:\n{traceback.format_exc()}")
            answer = pickle.dumps((None, error))
        answers.write(len(answer).to_bytes(8) + answer)
        answers.flush()
    with suppress(Exception):  # its work is done, and nobody is left to tell
        if judge:
            judge.close()
    sys.stderr.flush()
    os._exit(0)  # the listener still holds its pipe


if __name__ == "__main__":
    main()
