"""Solving constraints backwards: values that a node's property could have to meet them."""

import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress

from allocheck.spec.allocation.operators import holds
from allocheck.spec.model import Constraint

_EXAMPLES = 12


def meeting(
    constraints: Sequence[Constraint], hints: Sequence[str], wanted: int
) -> list[str | None]:
    """Those that the constraints and `hints` name, then made-up ones up to `wanted`. None is a
    property that is not set."""

    def meets(value: str | None) -> bool:
        return all(holds(it.operator, value, it.value) for it in constraints)

    named = [*(value for each in constraints for value in _named_by(each)), *hints]
    # A value may have to hold the items of several sets.
    sets = [each.value for each in constraints if each.operator.startswith("set_")]
    found: list[str | None] = [it for it in dict.fromkeys(named) if it and meets(it)]
    for value in (",".join(sets), *(f"v{number + 1}" for number in range(wanted)), None):
        if value != "" and (len(found) < wanted if value else not found) and meets(value):
            found += [value] * (value not in found and ("," not in f"{value}" or not found))
    return found


def _named_by(constraint: Constraint) -> Iterator[str]:
    """Values at or near the one in the constraint. Not all of them meet it."""
    operator, value = constraint.operator, constraint.value
    if operator.startswith("set_"):
        yield from (item.strip() for item in value.split(","))
    elif operator in ("version", "semver"):
        for numbers in re.findall(r"[0-9]{1,9}(?:\.[0-9]{1,9}){0,2}", value):
            major, minor, patch = [*map(int, numbers.split(".")), 0, 0][:3]
            yield from (f"{major}.{minor}.{patch + it}" for it in (0, 1))
        yield "0.0.1"
    elif operator == "regexp":
        yield from _matching(value)
    elif operator[0] in "<>":
        with suppress(ValueError, OverflowError):
            yield from (str(int(float(value)) + it) for it in (0, 1, -1, 2))
        yield from (value, f"{value}z", value[:-1])
    elif operator in ("=", "==", "is"):
        yield value


def _matching(pattern: str) -> list[str]:
    """A few short texts that a regular expression may match."""
    import hypothesis  # slow to import, and rarely needed

    examples: list[str] = []
    settings = hypothesis.settings(
        max_examples=_EXAMPLES, derandomize=True, database=None, deadline=None,
        suppress_health_check=list(hypothesis.HealthCheck),
    )  # fmt: skip
    alphabet = hypothesis.strategies.characters(min_codepoint=0x2D, max_codepoint=0x7A)
    # Where Python reads a pattern otherwise than RE2 does, its examples are simply not used.
    with suppress(Exception), warnings.catch_warnings(action="ignore"):
        texts = hypothesis.strategies.from_regex(pattern, fullmatch=True, alphabet=alphabet)
        settings(hypothesis.given(texts)(lambda text: examples.append(text)))()
    return [*sorted(set(examples), key=lambda it: (len(it), it))[:4], pattern]
