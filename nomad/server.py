"""A server-only Nomad agent on loopback, which reaches nothing else and dies with allocheck."""

import json
import os
import select
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from allocheck.errors import TargetError
from allocheck.nomad.binaries import Binary, scrubbed_environment

LOOPBACK = "127.0.0.1"
_START_TIMEOUT_S = 60
# Several servers share the cores, and each has a small heap. With one thread it would hardly race.
_FRUGAL_GO = {"GOGC": "400", "GOMAXPROCS": "2"}
_START_TRIES = 3  # another program may take a port between our choosing it and Nomad binding it
_ROOM_NEEDED_BYTES = 1 << 30


def server_config(folder: Path, http: int, rpc: int, serf: int) -> dict[str, object]:
    """Never -dev and never a client: both probe cloud metadata addresses."""
    return {
        "data_dir": str(folder / "data"),
        "bind_addr": LOOPBACK,
        "advertise": {"http": LOOPBACK, "rpc": LOOPBACK, "serf": LOOPBACK},
        "ports": {"http": http, "rpc": rpc, "serf": serf},
        "disable_update_check": True,
        "log_json": True,
        "server": {
            "enabled": True,
            "bootstrap_expect": 1,
            "heartbeat_grace": "24h",
            "num_schedulers": 1,
            "enable_event_broker": False,
        },
        # With these three off it still dials Consul, so the address leads nowhere.
        "consul": {
            "address": f"unix://{folder}/no-consul",
            "auto_advertise": False,
            "server_auto_join": False,
            "client_auto_join": False,
        },
    }


class Server:
    def __init__(self, binary: Binary, *, debug: bool = False) -> None:
        self.http_port, self.rpc_port, serf_port = _free_ports(3)
        folder = Path(tempfile.mkdtemp(prefix="allocheck-nomad-", dir=_scratch_folder()))
        config = folder / "server.json"
        settings = server_config(folder, self.http_port, self.rpc_port, serf_port)
        config.write_text(json.dumps(settings | {"log_level": "DEBUG" if debug else "INFO"}))
        self._log = (folder / "server.log").open("a+b")
        self._unfinished_line = b""
        self._exit_status: int | None = None
        script = Path(__file__).with_name("supervisor.py")
        self._supervisor = subprocess.Popen(
            [sys.executable, "-I", "-S", script, folder, binary.path, "agent", "-config", config],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,  # or `select` would miss a line that has been read ahead
            cwd=folder,
            env=scrubbed_environment() | _FRUGAL_GO | {"GOCOVERDIR": str(folder)},
            start_new_session=True,  # out of reach of Ctrl-C, which would look like a crash
        )
        assert self._supervisor.stdout
        self.pid = int(self._supervisor.stdout.readline() or 0)

    def exit_status(self, wait_s: float = 0) -> int | None:
        """None while it runs; negative if a signal ended it."""
        report = self._supervisor.stdout
        if self._exit_status is None and report and select.select([report], [], [], wait_s)[0]:
            self._exit_status = int(report.readline() or -9)
        return self._exit_status

    def new_log_lines(self) -> list[str]:
        *lines, self._unfinished_line = (self._unfinished_line + self._log.read()).split(b"\n")
        return [line.decode(errors="replace") for line in lines]

    def restart(self) -> None:
        """Kill it, and start it again on the same data and ports."""
        orders, reports = self._supervisor.stdin, self._supervisor.stdout
        assert orders and reports
        orders.write(b"\n")
        self.exit_status(wait_s=_START_TIMEOUT_S)
        self.pid, self._exit_status = int(reports.readline() or 0), None

    def comes_to_lead(self, log: list[str]) -> bool:
        """Nothing may connect until its own log says that it leads: by then the ports are its. The
        lines that are read meanwhile go to `log`."""
        deadline = time.monotonic() + _START_TIMEOUT_S
        while self.exit_status(wait_s=0.02) is None and time.monotonic() < deadline:
            log += (lines := self.new_log_lines())
            if any("cluster leadership acquired" in line for line in lines):
                return True
        log += self.new_log_lines()
        return False

    def stop(self) -> None:
        if not self._log.closed:
            self._supervisor.communicate()
            self._log.close()


def start_server(binary: Binary, *, debug: bool = False) -> Server:
    log: list[str] = []
    for _ in range(_START_TRIES):
        try:
            server = Server(binary, debug=debug)
        except OSError as error:
            raise TargetError(f"cannot start {binary.label}: {error}") from None
        with ExitStack() as cleanup:
            cleanup.callback(server.stop)
            if server.comes_to_lead(log := []):
                cleanup.pop_all()
                return server
            if server.exit_status() is None:
                break
    raise TargetError(f"{binary.label} did not start. Its log ends:\n" + "\n".join(log[-10:]))


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _free_ports(count: int) -> list[int]:
    with ExitStack() as sockets:
        listeners = [
            sockets.enter_context(socket.create_server((LOOPBACK, 0))) for _ in range(count)
        ]
        return [listener.getsockname()[1] for listener in listeners]


def _scratch_folder() -> str | None:
    """Memory, where there is room: Raft syncs every write."""
    memory = "/dev/shm"
    usable = os.access(memory, os.W_OK) and shutil.disk_usage(memory).free > _ROOM_NEEDED_BYTES
    return memory if usable else None
