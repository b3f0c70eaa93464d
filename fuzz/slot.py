"""One worker process, as its parent sees it. A dead or hung one is replaced for the next unit."""

import math
import os
import pickle
import select
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from allocheck.checks.targets.choice import TargetChoice
from allocheck.errors import TargetError
from allocheck.fuzz import worker
from allocheck.fuzz.work import Unit

_Result = TypeVar("_Result")
# Beyond a unit's own time, or a cancellation: enough to start a server and end one scenario.
HUNG_AFTER_S = 120.0
_CLOSING_S = 20
RETIRES_AFTER_S = 900.0  # a worker on Nomad grows by about 1 MiB a minute


class WorkerLost(TargetError):
    """It died, or hung and was ended."""


class Slot:
    def __init__(self, target: TargetChoice) -> None:
        self._target = target
        self._process: subprocess.Popen[bytes] | None = None
        self._born = 0.0

    def run(self, unit: Unit[_Result], cancelled: Callable[[], bool]) -> _Result:
        if time.monotonic() - self._born > RETIRES_AFTER_S:
            self.close()
        try:
            if self._process is None:
                self._born = time.monotonic()
                command, pipe = [sys.executable, "-P", "-m", worker.__name__], subprocess.PIPE
                # In a session of its own, Ctrl-C does not reach it.
                self._process = subprocess.Popen(
                    command, stdin=pipe, stdout=pipe, start_new_session=True
                )
                self._send(sys.path, self._target)
            self._send(unit)
            size = int.from_bytes(self._receive(8, getattr(unit, "seconds", math.inf), cancelled))
            result, error = pickle.loads(self._receive(size, 0, lambda: False))
        except (BrokenPipeError, EOFError, TimeoutError) as lost:
            self._end(0)
            fate = "hung" if isinstance(lost, TimeoutError) else "died"
            raise WorkerLost(f"a worker {fate}") from None
        if error:
            raise error
        answer: _Result = result
        return answer

    def _send(self, *messages: object) -> None:
        if self._process and self._process.stdin:
            self._process.stdin.write(b"".join(map(pickle.dumps, messages)))
            self._process.stdin.flush()

    def _receive(self, size: int, seconds: float, cancelled: Callable[[], bool]) -> bytes:
        pipe, data, told = self._process and self._process.stdout, bytearray(), False
        deadline = time.monotonic() + seconds + HUNG_AFTER_S
        while pipe and len(data) < size:
            if not told and (told := cancelled()):
                self._send(worker.CANCEL)
                deadline = min(deadline, time.monotonic() + HUNG_AFTER_S)
            if select.select([pipe], [], [], 0.2)[0]:
                if not (chunk := os.read(pipe.fileno(), size - len(data))):
                    raise EOFError
                data += chunk
            elif time.monotonic() > deadline:
                raise TimeoutError
        return bytes(data)

    def close(self) -> None:
        with suppress(BrokenPipeError):
            self._send(worker.CLOSE)
        self._end(_CLOSING_S)

    def _end(self, patience_s: float) -> None:
        process, self._process = self._process, None
        if process is not None:
            with suppress(subprocess.TimeoutExpired):
                process.wait(patience_s)
            process.kill()
            with suppress(BrokenPipeError), process:
                pass
