"""Known faults of Nomad releases, each with a scenario that shows it.

The catalogue only labels findings. The search never reads it.
"""

import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from allocheck.checks.formats.codec import decode

_FOLDER = Path(__file__).parent


@dataclass(frozen=True)
class KnownFault:
    name: str
    title: str
    findings: tuple[str, ...]  # the IDs that it shows under; its scenario gives the first
    faulty: tuple[str, ...]  # the releases that it was seen on, of those replayed
    breaks: str  # the documentation, changelog or evident intent
    cause: str
    upstream: int | None = None  # the issue or pull request in hashicorp/nomad
    fixed_in: str | None = None
    runs: int = 5  # clean replays that make a miss under 1% likely

    @property
    def scenario(self) -> Path:
        return _FOLDER / f"{self.name}.json"

    @property
    def link(self) -> str | None:
        return (
            f"https://github.com/hashicorp/nomad/issues/{self.upstream}" if self.upstream else None
        )


@cache
def known_faults() -> dict[str, KnownFault]:
    index = _FOLDER / "faults.toml"
    entries = tomllib.loads(index.read_text(encoding="utf-8"))
    return {
        name: decode(KnownFault, {"name": name, **it}, str(index)) for name, it in entries.items()
    }


def fault_behind(finding_id: str) -> KnownFault | None:
    return next((fault for fault in known_faults().values() if finding_id in fault.findings), None)
