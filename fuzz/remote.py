"""The same units on a Dask cluster.

Each Dask worker holds a `Pool` with a process for each of its threads, so units stay apart as they
do locally. The workers need allocheck installed, and no shared disk: findings come back as results,
a Nomad release is installed where it is needed, and a binary of your own is sent along.
"""

import hashlib
import importlib
import logging
import multiprocessing
import tempfile
import threading
import uuid
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeVar

from allocheck.checks.targets.choice import TargetChoice
from allocheck.errors import InputError, TargetError
from allocheck.fuzz.pool import Pool, Workers
from allocheck.fuzz.units import Unit
from allocheck.fuzz.worker import WorkerLost
from allocheck.nomad.binaries import find_binary

_Result = TypeVar("_Result")
_CONNECTING_S = 30


class _Site:
    """What one campaign holds on one Dask worker."""

    def __init__(self, target: TargetChoice, binary: bytes | None) -> None:
        self.folder = tempfile.TemporaryDirectory(prefix="allocheck-binary-")
        if target.nomad and binary:
            path = Path(self.folder.name, hashlib.sha256(binary).hexdigest()[:12])
            path.write_bytes(binary)
            path.chmod(0o700)
            target = replace(target, nomad=replace(target.nomad, path=path))
        elif target.nomad:
            target = replace(target, nomad=find_binary(target.nomad.given))
        # Dask's workers are daemons, which multiprocessing forbids to have children lest they be
        # orphaned. Ours end with their parent.
        multiprocessing.current_process().daemon = False
        threads = importlib.import_module("distributed").get_worker().state.nthreads
        self.pool = Pool(target, threads)


_SITES: dict[str, _Site] = {}
_SITES_LOCK = threading.Lock()


def _run(
    campaign: str, target: TargetChoice, binary: bytes | None, unit: Callable[[], Unit[Any]]
) -> Any:
    with _SITES_LOCK:
        if campaign not in _SITES:
            _SITES[campaign] = _Site(target, binary)
        site = _SITES[campaign]
    return site.pool.submit(unit()).result()


def _cancel(campaign: str) -> None:
    if site := _SITES.get(campaign):
        site.pool.cancel()


def _close(campaign: str) -> None:
    if site := _SITES.pop(campaign, None):
        site.pool.close()
        site.folder.cleanup()


class DaskPool(Workers):
    def __init__(self, target: TargetChoice, address: str) -> None:
        try:
            distributed = importlib.import_module("distributed")
        except ImportError:
            raise InputError("--dask: Dask is not installed; install allocheck[dask]") from None
        logging.getLogger("distributed").setLevel(logging.CRITICAL)
        try:
            self._client = distributed.Client(address, timeout=_CONNECTING_S, set_as_default=False)
            self._client.wait_for_workers(1, timeout=_CONNECTING_S)
            releases = set(self._client.run(version, "allocheck").values())
        except (OSError, ValueError, ImportError) as error:
            problem = f"no worker with allocheck answers: {error}"
            raise TargetError(f"--dask {address}: {problem}") from None
        if releases != {version("allocheck")}:
            self._client.close()
            raise TargetError(f"--dask {address}: its workers have allocheck {', '.join(releases)}")
        self._target, self._campaign, self._cancelled = target, uuid.uuid4().hex, False
        self._threads: dict[str, int] = self._client.nthreads()
        self._lost: list[str] = []
        self._running: set[Any] = set()  # Dask drops a task that nothing refers to
        # As a task's result rather than scattered, so that it survives the workers that hold it.
        self._binary = None
        if target.nomad and target.nomad.is_own_build:
            self._binary = self._client.submit(bytes, target.nomad.path.read_bytes())

    @property
    def size(self) -> int:
        return sum(self._threads.values()) or 1

    def submit(self, unit: Unit[_Result]) -> "Future[_Result]":
        # Wrapped, since Dask would take a dataclass apart in search of its own objects.
        remote = self._client.submit(
            _run, self._campaign, self._target, self._binary, lambda: unit, pure=False
        )
        local: Future[_Result] = Future()
        self._running.add(remote)
        remote.add_done_callback(lambda done: self._hand_over(done, local))
        return local

    def _hand_over(self, remote: Any, local: "Future[Any]") -> None:
        try:
            self._running.discard(remote)
            if local.set_running_or_notify_cancel():
                result = remote.result()
                threads = self._client.nthreads()
                self._lost += self._threads.keys() - threads
                self._threads = threads
                local.set_result(result)
        except BaseException as error:
            ours = isinstance(error, InputError | TargetError)
            local.set_exception(error if ours else WorkerLost(f"Dask lost a unit: {error!r}"))

    def mishaps(self) -> list[str]:
        return [f"Dask worker {address} was lost" for address in self._lost]

    def cancel(self) -> None:
        if not self._cancelled:
            self._cancelled = True
            with suppress(OSError):
                self._client.run(_cancel, self._campaign, on_error="ignore")

    def close(self) -> None:
        self.cancel()
        with suppress(OSError):
            self._client.run(_close, self._campaign, on_error="ignore")
        self._client.close()
