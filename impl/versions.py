"""The `version` and `semver` operators: a requirement like `>= 1.2, < 2` turned into a test."""

from collections.abc import Callable
from functools import lru_cache
from string import ascii_letters, digits

_WORD = frozenset(ascii_letters + digits + "-~")
_DIGITS = frozenset(digits)
_SPACE = " \t\n\r\f\v"

# The numbers as written, the same without trailing zeros, and the prerelease.
_Parsed = tuple[tuple[int, ...], tuple[int, ...], tuple[str, ...]]


def _dotted_words(text: str) -> tuple[str, ...] | None:
    parts = tuple(text.split("."))
    return parts if all(part and _WORD.issuperset(part) for part in parts) else None


@lru_cache(maxsize=4096)
def _parse(text: str, hyphen_required: bool = False) -> _Parsed | None:
    text, plus, metadata = text.removeprefix("v").partition("+")
    if plus and _dotted_words(metadata) is None:
        return None
    end = 0
    while end < len(text) and (text[end] in _DIGITS or text[end] == "."):
        end += 1
    fields, rest = text[:end].split("."), text[end:]
    if "" in fields:
        return None
    numbers = tuple(map(int, fields))
    prerelease: tuple[str, ...] | None = ()
    if rest.startswith("-"):
        prerelease = _dotted_words(rest[1:])
    elif rest:
        prerelease = None if hyphen_required else _dotted_words(rest)
    if prerelease is None or any(number >> 63 for number in numbers):
        return None
    significant = len(numbers)
    while significant and not numbers[significant - 1]:
        significant -= 1
    return numbers, numbers[:significant], prerelease


def _order(left: _Parsed, right: _Parsed) -> int:
    """-1, 0 or 1, as `left` is the older, the same or the newer."""
    if left[1] != right[1]:
        return 1 if left[1] > right[1] else -1
    ours, theirs = left[2], right[2]
    if ours == theirs:
        return 0
    if not ours or not theirs:
        return -1 if ours else 1
    shared = 0
    while shared < min(len(ours), len(theirs)) and ours[shared] == theirs[shared]:
        shared += 1
    if shared == len(ours):
        return -1 if theirs[shared].isdigit() else 1
    if shared == len(theirs):
        return 1 if ours[shared].isdigit() else -1
    return -1 if prerelease_key(ours[shared]) < prerelease_key(theirs[shared]) else 1


def prerelease_key(part: str) -> tuple[int, int, str]:
    return (0, int(part), "") if part.isdigit() else (1, 0, part)


def _clause(text: str, semver: bool) -> Callable[[_Parsed], bool] | None:
    text = text.strip(_SPACE)
    sign = next((it for it in ("~>", ">=", "<=", "!=", ">", "<", "=") if text.startswith(it)), "")
    bound = _parse(text[len(sign) :].lstrip(_SPACE), semver)
    if bound is None or (semver and sign == "~>"):
        return None
    if sign in ("", "="):
        return lambda value: _order(value, bound) == 0
    if sign == "!=":
        return lambda value: _order(value, bound) != 0
    direction = -1 if sign[0] == "<" else 1
    inclusive = len(sign) == 2
    prefix = bound[0][:-1] if sign == "~>" else ()

    def ordered(value: _Parsed) -> bool:
        if value[2] and not semver and not (bound[2] and value[1] == bound[1]):
            return False
        if sign == "~>" and bound[2] and not value[2]:
            return False
        if (value[0] + (0,) * len(prefix))[: len(prefix)] != prefix:
            return False
        order = _order(value, bound)
        return order == direction or (inclusive and order == 0)

    return ordered


def compile_requirement(requirement: str, *, semver: bool) -> Callable[[str], bool]:
    clauses = [_clause(part, semver) for part in requirement.split(",")]

    def accepts(text: str) -> bool:
        value = _parse(text)
        return value is not None and all(clause and clause(value) for clause in clauses)

    return accepts
