"""What only the `nomad` binary can read: HCL, and snapshot archives. None of it needs a server."""

import json
import os
import re
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from allocheck.errors import InputError
from allocheck.nomad.binaries import Binary, scrubbed_environment

_TIMEOUT_S = 600
# With this address no command can reach a server, so `job validate` judges by itself.
_ENVIRONMENT = scrubbed_environment() | {"NOMAD_ADDR": f"unix://{os.devnull}"}


def job_as_json(
    binary: Binary, path: Path, text: str, variables: Sequence[str], files: Mapping[Path, str]
) -> bytes:
    """`text` and the values of `files` are those files' text, since Nomad reads only UTF-8."""
    inherited = {key: it for key, it in os.environ.items() if key.startswith("NOMAD_VAR_")}
    with tempfile.TemporaryDirectory() as folder:
        copies = {Path(folder, f"{number}{it.suffix}"): it for number, it in enumerate(files)}
        for copy, original in copies.items():
            copy.write_text(files[original], encoding="utf-8")
        flags = [*(f"-var-file={it}" for it in copies), *(f"-var={it}" for it in variables)]
        # Nomad looks for `file()` in the working folder; many jobs mean their own.
        for cwd in (Path(), path.parent):
            done = _run(binary, ["job", "run", "-output", *flags, "-"], text, cwd, inherited)
            if done.returncode == 0:
                return done.stdout
            if b"no file exists" not in done.stderr:
                break
    said = _said(done).replace("stdin:", f"{path.name}:").replace(" from -:", ":")
    for copy, original in copies.items():
        said = said.replace(str(copy), str(original))
    if unset := sorted(set(re.findall(r'Unset variable "(.*?)"', said))):
        raise InputError(f"{path}: it needs --var or --var-file for: {', '.join(unset)}")
    raise InputError(f"{path}: {binary.label} cannot read it: {said}")


def is_valid(binary: Binary, job_json: bytes) -> bool:
    """What is wrong is not given, since Nomad's words for it may quote a secret."""
    document = json.loads(job_json)
    # A server first adds the task of a lone gateway, and names a service's only task.
    for group in document["Job"]["TaskGroups"]:
        tasks = group["Tasks"] = group["Tasks"] or [{"Name": "gateway", "Driver": "docker"}]
        for service in group["Services"] or () if len(tasks) == 1 else ():
            service["TaskName"] = service["TaskName"] or tasks[0]["Name"]
    done = _run(binary, ["job", "validate", "-json", "-"], json.dumps(document), Path(), {})
    return b"validation errors" not in done.stderr


def snapshot_as_json(binary: Binary, path: Path) -> bytes:
    """It holds secrets, so it never touches a disk."""
    done = _run(binary, ["operator", "snapshot", "state", str(path.absolute())], "", Path(), {})
    if done.returncode:
        raise InputError(f"{path}: {binary.label} cannot read it as a snapshot: {_said(done)}")
    return done.stdout


def _run(
    binary: Binary, arguments: list[str], text: str, cwd: Path, more: Mapping[str, str]
) -> "subprocess.CompletedProcess[bytes]":
    try:
        return subprocess.run(
            [binary.path, *arguments],
            input=text.encode(),
            cwd=cwd,
            env={**_ENVIRONMENT, **more},
            capture_output=True,
            timeout=_TIMEOUT_S,
            check=False,
        )
    except (OSError, ValueError, subprocess.TimeoutExpired) as error:
        cause = getattr(error, "strerror", None) or type(error).__name__  # the rest lists variables
        raise InputError(f"cannot run {binary.label}: {cause}") from None


def _said(done: "subprocess.CompletedProcess[bytes]") -> str:
    said = " ".join(done.stderr.decode(errors="replace").split())
    return re.sub(r"Error getting job struct: |; A used variable must .*?details", "", said)[:4000]
