"""Known faults of Nomad releases, each with a scenario that shows it.

The catalogue only labels findings. The generator never reads it.
"""

import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import product
from pathlib import Path

from allocheck.codec import decode
from allocheck.nomad.binaries import version_in
from allocheck.triage.identity import Cause, rules_of

_FOLDER = Path(__file__).parent
_ISSUES = "https://github.com/hashicorp/nomad/issues"
# Every scenario was replayed on each of these, unless its entry says otherwise. The last is the
# main branch, at MAIN_REVISION.
REPLAYED = ("1.3.14", "1.5.0", "1.6.3", "1.7.7", "1.9.7", "1.11.2", "1.11.3", "2.0.5", "2.0.6-dev")
MAIN_REVISION = "aa026cc99c"


@dataclass(frozen=True)
class KnownFault:
    """One entry of faults.toml."""

    name: str
    title: str
    triggers: tuple[str, ...]  # each with its rule; the first are those of its scenarios, in order
    faulty: tuple[str, ...]  # the releases that it was seen on, of those replayed
    breaks: str  # the page or changelog entry, or the evident intent
    cause: str  # in words
    function: str  # where it is in Nomad's source
    upstream: int | None = None  # the issue or pull request in hashicorp/nomad
    fixed_in: tuple[str, ...] = ()  # the release that fixed it, then those it was backported to
    runs: int = 5  # clean replays that make a miss under 1% likely
    # Whether it was known before allocheck. Those measure the blind search.
    yardstick: bool = False
    # A fault with the same trigger. Where a release has that one, this cannot be told from it.
    masked_by: str = ""
    leaves: tuple[str, ...] = ()  # other rules, under which an audit sees the state that it leaves
    former_names: tuple[str, ...] = ()  # of entries that were this same fault, with their scenarios
    former_ids: tuple[str, ...] = ()  # those that the first release gave it

    @cached_property
    def causes(self) -> tuple[Cause, ...]:
        """Its triggers, with each `a|b` spelled out."""
        every = (each for it in self.triggers for each in _alternatives(Cause.parse(it)))
        return tuple(dict.fromkeys(every))

    def id_under(self, rule: str) -> str:
        """The ID of its findings under this rule, whichever of its triggers they have."""
        return next(it.id for it in self.causes if it.rule == rule)

    def causes_as(self, former_id: str, version: tuple[int, ...]) -> list[Cause]:
        """What one of its former IDs stood for on this release."""
        alike = [it for it in self.causes if it.rule in rules_of(former_id)]
        return (alike or list(self.causes)) if self.is_expected_on(version) else []

    def is_expected_on(self, version: tuple[int, ...]) -> bool:
        """Whether this release has the fault. One that was not replayed is taken to be like the
        last before it that was, up to the fix. A development build may come from before a fix as
        well as after, so it may have any fault of the release before it."""
        if self.is_masked_on(version):
            return False
        if version[3:] and self.is_expected_on(version[:3]):
            return True
        for number, fix in enumerate(map(version_in, self.fixed_in)):
            if version >= fix and (number == 0 or version[:2] == fix[:2]):
                return False
        earlier = [each for each in REPLAYED if version_in(each) <= version]
        return (earlier or REPLAYED[:1])[-1] in self.faulty

    def is_masked_on(self, version: tuple[int, ...]) -> bool:
        return bool(self.masked_by) and known_faults()[self.masked_by].is_expected_on(version)

    @property
    def scenario(self) -> Path:
        return _FOLDER / f"{self.name}.json"

    @property
    def scenarios(self) -> dict[Path, Cause]:
        """Each file with its cause. On a release that has the fault, one of them shows it."""
        paths = (_FOLDER / f"{name}.json" for name in (self.name, *self.former_names))
        return dict(zip(paths, self.causes, strict=False))

    @property
    def link(self) -> str | None:
        return f"{_ISSUES}/{self.upstream}" if self.upstream else None


def _alternatives(cause: Cause) -> Iterator[Cause]:
    options = (it.split("|") for it in sorted(cause.trigger))
    return (Cause(cause.rule, frozenset(it)) for it in product(*options))


@cache
def known_faults() -> dict[str, KnownFault]:
    index = _FOLDER / "faults.toml"
    entries = tomllib.loads(index.read_text(encoding="utf-8"))
    return {
        name: decode(KnownFault, {"name": name, **it}, str(index)) for name, it in entries.items()
    }


def fault_named(name: str) -> KnownFault | None:
    return next((it for it in known_faults().values() if name in (it.name, *it.former_names)), None)


@cache
def faults_of(version: tuple[int, ...] | None) -> tuple[KnownFault, ...]:
    """Those that this release of Nomad has. No other target has any."""
    return tuple(it for it in known_faults().values() if version and it.is_expected_on(version))


def causes_in(version: tuple[int, ...] | None) -> dict[Cause, str]:
    """The causes of this release's faults, each with the ID of its findings."""
    return {it: fault.id_under(it.rule) for fault in faults_of(version) for it in fault.causes}
