"""All that `--snapshot` takes: an archive, the JSON of `operator snapshot state`, or a capture."""

import mmap
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec

from allocheck.documents import MAX_NESTING
from allocheck.errors import InputError, TargetError
from allocheck.files import MIB, decode_text
from allocheck.nomad.binaries import Binary
from allocheck.nomad.inputs.assembly import Assembly, Version
from allocheck.nomad.inputs.capture import Capture
from allocheck.nomad.inputs.offline import snapshot_as_json
from allocheck.nomad.wire import decode_answer
from allocheck.operators.capture_file import parse_capture

MAX_BYTES = 2048 * MIB
_GZIP = b"\x1f\x8b"


def read_snapshot(path: Path, binary: Callable[[], Binary], version: Version | None) -> Capture:
    """Without a `version`, the servers are taken to be as new as the newest node."""
    data = _contents(path)
    if data[:2] == _GZIP:
        data = snapshot_as_json(binary(), path)
    elif not re.match(rb"\s*\{\s*[\"}]", data[:4096]):
        data = decode_text(bytes(data), str(path)).encode()
    try:
        parts = {key.lower(): it for key, it in decode_answer(data, dict[str, msgspec.Raw]).items()}
        if "format" in parts:
            return parse_capture(decode_text(bytes(data), str(path)), str(path))
        if not parts.keys() >= {"nodes", "jobs", "allocs", "evals"}:
            raise TargetError("it lacks one of Nodes, Jobs, Allocs and Evals")
        return _assembled(parts, str(path), version)
    except TargetError as error:
        problem = str(error).removeprefix("Nomad's answer is not JSON: ")
        raise InputError(f"{path}: not a snapshot, its state or a capture: {problem}") from None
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


def _assembled(parts: dict[str, msgspec.Raw], source: str, version: Version | None) -> Capture:
    def listed(name: str, kind: Any = msgspec.Raw) -> list[Any]:
        return decode_answer(parts.get(name.lower(), b"null"), list[kind] | None) or []

    assembly = Assembly(source)
    for index, data in enumerate(listed("Nodes")):
        assembly.add_node(decode_answer(data), f"Nodes[{index}]")
    for index, data in enumerate(listed("Jobs")):
        assembly.add_job(decode_answer(data), f"Jobs[{index}]")
    for index, data in enumerate(listed("Allocs")):
        assembly.add_alloc(data, f"Allocs[{index}]")
    said = (node.attributes.get("nomad.version", "") for node, _ in assembly.nodes.values())
    found = (re.match(r"(\d{1,9})\.(\d{1,9})\.(\d{1,9})", text) for text in said)
    newest = max(((int(it[1]), int(it[2]), int(it[3])) for it in found if it), default=None)
    lists = {name: listed(name, Any) for name in ("Evals", "Deployments", "JobSummaries")}
    return assembly.finish(lists, None, version or newest)
