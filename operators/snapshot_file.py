"""All that `--snapshot` takes: an archive, the JSON of `operator snapshot state`, or a capture."""

import mmap
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

import msgspec

from allocheck.documents import MAX_NESTING
from allocheck.errors import InputError
from allocheck.files import MIB, decode_text
from allocheck.nomad.binaries import Binary, Version, version_from
from allocheck.nomad.inputs.capture import Capture
from allocheck.nomad.inputs.collector import Collector
from allocheck.nomad.inputs.offline import snapshot_as_json
from allocheck.nomad.records.evaluations import Evaluation
from allocheck.nomad.records.parsing import parse
from allocheck.nomad.records.status import Deployment, JobSummary
from allocheck.nomad.wire import decode_json
from allocheck.operators.capture_file import parse_capture

MAX_BYTES = 2048 * MIB
_T = TypeVar("_T")
# A list is split into its records in the one pass that finds it. A capture has values of any type.
_Table = list[msgspec.Raw] | dict[str, msgspec.Raw] | str | float | bool | None
_GZIP = b"\x1f\x8b"


def read_snapshot(path: Path, binary: Callable[[], Binary], version: Version | None) -> Capture:
    """Without a `version`, the servers are taken to be as new as the newest node."""
    data = _contents(path)
    if data[:2] == _GZIP:
        data = snapshot_as_json(binary(), path)
    elif not re.match(rb"\s*\{\s*[\"}]", data[:4096]):
        data = decode_text(bytes(data), str(path)).encode()
    try:
        parts = {key.lower(): it for key, it in decode_json(data, dict[str, _Table]).items()}
        if "format" in parts:
            return parse_capture(decode_text(bytes(data), str(path)), str(path))
        if not parts.keys() >= {"nodes", "jobs", "allocs", "evals"}:
            raise ValueError("it lacks one of Nodes, Jobs, Allocs and Evals")
        return _collected(parts, str(path), version)
    except ValueError as error:
        raise InputError(f"{path}: not a snapshot, its state or a capture: {error}") from None
    except RecursionError:
        raise InputError(f"{path}: nested deeper than the limit of {MAX_NESTING}") from None


def _contents(path: Path) -> bytes | mmap.mmap:
    try:
        with path.open("rb") as file:
            if (size := path.stat().st_size) <= MAX_BYTES:
                # A pipe has no size.
                data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if size else file.read()
                if not data:
                    raise InputError(f"{path}: the file is empty")
                return data
    except OSError as error:
        raise InputError(f"{path}: cannot read it: {error.strerror}") from None
    raise InputError(f"{path}: larger than the limit of {MAX_BYTES // MIB} MiB")


def _collected(parts: dict[str, _Table], source: str, version: Version | None) -> Capture:
    def rows(name: str) -> Iterator[tuple[msgspec.Raw, str]]:
        """Each with its place."""
        if not isinstance(found := parts.get(name.lower()), list | None):
            raise ValueError(f"{name} is not a list")
        return ((data, f"{name}[{index}]") for index, data in enumerate(found or ()))

    def records(kind: type[_T], name: str) -> list[_T]:
        return [parse(kind, decode_json(data), source, place) for data, place in rows(name)]

    collector = Collector(source)
    for data, place in rows("Nodes"):
        collector.add_node(decode_json(data), place)
    for data, place in rows("Jobs"):
        collector.add_job(decode_json(data), place)
    for data, place in rows("Allocs"):
        collector.add_alloc(data, place)
    for data, place in rows("CSIVolumes"):
        collector.add_csi_volume(decode_json(data), place)
    said = (node.attributes.get("nomad.version", "") for node, _ in collector.nodes.values())
    return collector.finish(
        records(Evaluation, "Evals"),
        records(Deployment, "Deployments"),
        records(JobSummary, "JobSummaries"),
        settings=None,
        version=version or max(filter(None, map(version_from, said)), default=None),
    )
