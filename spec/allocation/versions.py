"""The `version` and `semver` constraint operators. You can skip this on a first reading.

Both take clauses with commas between, all of which must hold. `version` also has `~>`, which lets
only the last number given rise. They differ on prereleases: to `semver` one is simply a little
lower than its release, while `version` orders it only against prereleases of the same numbers.

>>> version_matches("1.9.7", "~> 1.2, != 1.5.0", semver=False)
True
>>> [version_matches("1.6.0-beta", ">= 1.0", semver=semver) for semver in (True, False)]
[True, False]
"""

import re
from dataclasses import dataclass
from itertools import zip_longest

_PARTS = r"[0-9A-Za-z~-]+(?:\.[0-9A-Za-z~-]+)*"
# Values are read leniently by both operators: "v1.2", "1.2.3.4", "1.2beta", "5.15.0-91-generic".
_VERSION = re.compile(rf"v?([0-9]+(?:\.[0-9]+)*)(?:(-|(?=[A-Za-z~]))({_PARTS}))?(?:\+{_PARTS})?")
_CLAUSE = re.compile(r"\s*(!=|<=|>=|~>|<|>|=|)\s*(\S+)\s*", re.ASCII)
_ACCEPTED_SIGNS = {
    "": (0,), "=": (0,), "!=": (-1, 1),
    "<": (-1,), "<=": (-1, 0), ">": (1,), ">=": (0, 1), "~>": (0, 1),
}  # fmt: skip


@dataclass(frozen=True)
class Version:
    numbers: tuple[int, ...]
    prerelease: tuple[str, ...]


def parse_version(text: str, *, needs_hyphen: bool = False) -> Version | None:
    match = _VERSION.fullmatch(text)
    if match is None or (needs_hyphen and match[2] == ""):
        return None
    numbers = tuple(int(number) for number in match[1].split("."))
    if max(numbers) >= 2**63:
        return None
    return Version(numbers, tuple(match[3].split(".")) if match[3] else ())


def parse_clauses(text: str, *, semver: bool) -> list[tuple[str, Version]] | None:
    clauses = []
    for part in text.split(","):
        match = _CLAUSE.fullmatch(part)
        bound = parse_version(match[2], needs_hyphen=semver) if match else None
        if match is None or bound is None or (semver and match[1] == "~>"):
            return None
        clauses.append((match[1], bound))
    return clauses


def version_matches(value: str, requirement: str, *, semver: bool) -> bool:
    version, clauses = parse_version(value), parse_clauses(requirement, semver=semver)
    if version is None or clauses is None:
        return False
    return all(_holds(version, operator, bound, semver) for operator, bound in clauses)


def _holds(version: Version, operator: str, bound: Version, semver: bool) -> bool:
    # Under `version`, a prerelease is ordered only against prereleases of the same numbers.
    comparable = not version.prerelease or (
        bool(bound.prerelease) and _compare_numbers(version.numbers, bound.numbers) == 0
    )
    if not (semver or comparable or operator in ("", "=", "!=")):
        return False
    if operator == "~>":  # only the last number given may rise
        fixed = bound.numbers[:-1]
        if _compare_numbers(version.numbers[: len(fixed)], fixed) != 0:
            return False
        if bound.prerelease and not version.prerelease:
            return False
    return compare(version, bound) in _ACCEPTED_SIGNS[operator]


def compare(left: Version, right: Version) -> int:
    """-1, 0 or 1. A prerelease lies below its release."""
    if order := _compare_numbers(left.numbers, right.numbers):
        return order
    if not (left.prerelease and right.prerelease):
        return bool(right.prerelease) - bool(left.prerelease)
    for ours, theirs in zip_longest(left.prerelease, right.prerelease, fillvalue=""):
        if ours != theirs:
            return -1 if _part_is_lower(ours, theirs) else 1
    return 0


def _compare_numbers(left: tuple[int, ...], right: tuple[int, ...]) -> int:
    for ours, theirs in zip_longest(left, right, fillvalue=0):
        if ours != theirs:
            return -1 if ours < theirs else 1
    return 0


def _part_is_lower(ours: str, theirs: str) -> bool:
    """Numbers lie below words. An absent part lies below a number, but above a word."""
    if not ours:
        return theirs.isdigit()
    if not theirs:
        return not ours.isdigit()
    if ours.isdigit() and theirs.isdigit():
        return int(ours) < int(theirs)
    if ours.isdigit() or theirs.isdigit():
        return ours.isdigit()
    return ours < theirs
