"""Known faults of Nomad releases, each with a scenario that shows it.

The catalogue only labels findings. The search never reads it.
"""

import re
import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from allocheck.checks.findings import Finding
from allocheck.checks.formats.codec import decode

_FOLDER = Path(__file__).parent
# Every scenario was replayed on each of these.
REPLAYED = ("1.3.14", "1.5.0", "1.6.3", "1.7.7", "1.9.7", "1.11.2", "1.11.3")


@dataclass(frozen=True)
class KnownFault:
    name: str
    title: str
    findings: tuple[str, ...]  # the IDs that it shows under; its scenario gives the first
    faulty: tuple[str, ...]  # the releases that it was seen on, of those replayed
    breaks: str  # the documentation, changelog or evident intent
    cause: str
    function: str = ""
    upstream: int | None = None  # the issue or pull request in hashicorp/nomad
    fixed_in: tuple[str, ...] = ()  # the release that fixed it, then those it was backported to
    runs: int = 5  # clean replays that make a miss under 1% likely
    # Whether it was known before allocheck. Those measure the blind search.
    yardstick: bool = False
    leaves: tuple[str, ...] = ()  # the IDs under which an audit sees the state that it leaves

    def is_expected_on(self, version: tuple[int, ...]) -> bool:
        """A release that was not replayed is taken to be as the last before it, up to the fix."""
        for number, fix in enumerate(map(version_in, self.fixed_in)):
            if version >= fix and (number == 0 or version[:2] == fix[:2]):
                return False
        earlier = [each for each in REPLAYED if version_in(each) <= version]
        return (earlier or REPLAYED[:1])[-1] in self.faulty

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


def fault_behind(finding: Finding) -> KnownFault | None:
    """Only a fault that the finding's release has: in another, that ID may have another cause."""
    if not finding.on_nomad:
        return None
    version = version_in(finding.provenance.target)
    matching = (fault for fault in known_faults().values() if finding.id in fault.findings)
    return next((fault for fault in matching if fault.is_expected_on(version)), None)


def version_in(text: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall("[0-9]{1,9}", text)[:3]))
