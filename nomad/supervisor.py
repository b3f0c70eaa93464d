"""Runs one server, and ends it when allocheck ends: `python supervisor.py FOLDER COMMAND...`.

allocheck holds the other end of standard input. However it ends, even by kill -9, the pipe closes.
The supervisor then kills the server and removes its folder. It prints the server's process ID and,
if the server ends first, its exit status. For each line that it reads, it kills the server and
starts it again. It imports nothing of allocheck, so as to start at once.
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


def _die_with_parent() -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def _report(server: "subprocess.Popen[bytes]") -> None:
    with contextlib.suppress(BrokenPipeError):
        os.write(1, f"{server.pid}\n".encode())
    status = server.wait()
    with contextlib.suppress(BrokenPipeError):
        os.write(1, f"{status}\n".encode())


def supervise(folder: str, command: list[str]) -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    try:
        while _serve(folder, command):
            pass
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _serve(folder: str, command: list[str]) -> bytes:
    """Until the next line of input, which it gives."""
    with open(os.path.join(folder, "server.log"), "ab") as log:
        server = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, preexec_fn=_die_with_parent
        )
    reporter = threading.Thread(target=_report, args=(server,), daemon=True)
    try:
        reporter.start()
        return sys.stdin.buffer.readline()
    finally:
        server.kill()
        reporter.join()


if __name__ == "__main__":
    supervise(sys.argv[1], sys.argv[2:])
