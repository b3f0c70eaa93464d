"""Where two records differ, field by field."""

from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass

from allocheck.checks.rules.base import Breach


def mismatches(subject: str, expected: object, observed: object) -> Iterator[Breach]:
    for path, wanted, found in differences(subject, expected, observed):
        yield Breach(f"{path} is {wanted}", f"it is {found}")


def differences(path: str, left: object, right: object) -> Iterator[tuple[str, str, str]]:
    """The path to each value that differs, and what either side has there."""
    if left == right:
        return
    if is_dataclass(left) and right is None:
        yield path, "present", "absent"
    elif is_dataclass(right) and left is None:
        yield path, "absent", "present"
    elif isinstance(left, Mapping) and isinstance(right, Mapping):
        for key in {**left, **right}:
            if key in left and key in right:
                yield from differences(f"{path}[{key}]", left[key], right[key])
            else:
                states = ("present", "absent") if key in left else ("absent", "present")
                yield f"{path}[{key}]", *states
    elif is_dataclass(left) and type(left) is type(right):
        for each in fields(left):
            ours, theirs = getattr(left, each.name), getattr(right, each.name)
            yield from differences(f"{path}.{each.name}", ours, theirs)
    elif isinstance(left, tuple) and isinstance(right, tuple) and len(left) == len(right):
        for index, (ours, theirs) in enumerate(zip(left, right, strict=True)):
            yield from differences(f"{path}[{getattr(ours, 'name', index)}]", ours, theirs)
    elif isinstance(left, frozenset) and isinstance(right, frozenset):
        yield path, str(sorted(left)), str(sorted(right))
    else:
        yield path, repr(left), repr(right)
