"""Run as a script: `keeper.py FOLDER COMMAND...` keeps one server, and ends it with its owner.

The owner holds the other end of standard input. However the owner ends, even by kill -9, the
pipe closes; the keeper then kills the server and removes its folder. If the server ends first,
the keeper prints its exit status. It imports nothing of allocheck, so that it starts at once.
"""

import contextlib
import ctypes
import os
import shutil
import signal
import subprocess
import sys
import threading

_PR_SET_PDEATHSIG = 1


def _die_with_keeper() -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def _report_exit(server: "subprocess.Popen[bytes]") -> None:
    with contextlib.suppress(BrokenPipeError):
        os.write(1, f"{server.wait()}\n".encode())


def keep(folder: str, command: list[str]) -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with open(os.path.join(folder, "server.log"), "ab") as log:
        server = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, preexec_fn=_die_with_keeper
        )
    try:
        threading.Thread(target=_report_exit, args=(server,), daemon=True).start()
        sys.stdin.buffer.read()
    finally:
        server.kill()
        server.wait()
        shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    keep(sys.argv[1], sys.argv[2:])
