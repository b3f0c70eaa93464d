"""Nomad's job files: its JSON, or HCL."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from allocheck.documents import parse_json
from allocheck.errors import InputError
from allocheck.files import MIB, read_text
from allocheck.nomad.binaries import Binary
from allocheck.nomad.inputs.jobs import OwnJob, submitted_job
from allocheck.nomad.inputs.offline import is_valid, job_as_json

MAX_BYTES = 10 * MIB
INVALID = "whether a server takes a job that `nomad job validate` refuses"
_BEFORE_JSON = re.compile(r"((?:\s|(?://|#|```)[^\n]*|/\*.*?\*/)*+)[\[{]", re.DOTALL)


@dataclass(frozen=True)
class JobReader:
    binary: Callable[[], Binary]  # asked for only if there is HCL
    version: tuple[int, ...]  # of the server that would take the job
    variables: Sequence[str] = ()
    variable_files: Sequence[Path] = ()
    namespace: str = "default"

    def read(self, path: Path) -> OwnJob:
        text = read_text(path, MAX_BYTES)
        if not text.strip() or _is_meant_as_json(text, path):
            return self._of_json(text, path)
        if any("=" not in each for each in self.variables):
            raise InputError("--var: expected NAME=VALUE")
        files = {each: read_text(each, MAX_BYTES) for each in self.variable_files}
        data = job_as_json(self.binary(), path, text, self.variables, files)
        own = self._of_json(data.decode(), path)
        if is_valid(self.binary(), data):
            return own
        return replace(own, not_modelled=(*own.not_modelled, INVALID))

    def _of_json(self, text: str, path: Path) -> OwnJob:
        return submitted_job(parse_json(text, str(path)), str(path), self.version, self.namespace)


def _is_meant_as_json(text: str, path: Path) -> bool:
    """HCL never begins with a bracket. Raises an error if something else stands before one."""
    if not (found := _BEFORE_JSON.match(text)):
        return False
    if lead := found[1].strip():
        what = "a Markdown fence" if "```" in lead else "a comment"
        raise InputError(f"{path}: line 1: not valid JSON: it begins with {what}; remove that")
    return True
