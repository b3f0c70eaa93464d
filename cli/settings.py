"""Settings: flags win over `allocheck.toml`, or else `[tool.allocheck]` in `pyproject.toml`.

A value is read the same way from a flag and from a file: its text is parsed by its type, and
msgspec checks the result. Each type's `description` is what an error says was expected.
"""

import os
import re
from argparse import Namespace
from pathlib import Path
from typing import Annotated, Literal, TypedDict, get_args

import msgspec
from msgspec import Meta

from allocheck.codec import nearest
from allocheck.documents import parse_toml
from allocheck.errors import InputError
from allocheck.files import MIB, read_text
from allocheck.spec.model import JobType

_Engine = Literal["random", "hypothesis", "atheris", "guided", "vetted"]
_Name = Annotated[str, Meta(pattern=r"\A[^\0]+\Z", description="a name")]
_Path = Annotated[Path, Meta(description="a name")]
_Seconds = Annotated[float, Meta(gt=0, description="a duration such as 90s, 5m or 1h30m")]
_JOB_TYPES = Meta(description=f"none, or some of: {', '.join(get_args(JobType))}")


def _between(low: int, high: int) -> Meta:
    return Meta(ge=low, le=high, description=f"a whole number from {low} to {high}")


class _Settings(TypedDict):
    """What a flag or a file may set."""

    nomad: _Name
    against: _Name
    baseline: _Name  # one, or a list
    dask: _Name
    target: _Name
    fault: _Name
    engine: Annotated[_Engine, Meta(description=f"one of: {', '.join(get_args(_Engine))}")]
    features: _Name  # this and the next four: with commas between, or a list
    rules: _Name
    skip_rules: _Name
    invariants: _Name
    instrument: _Name
    max_findings: Annotated[int, _between(1, 100_000)]
    profile: _Name
    nodes: Annotated[int, _between(1, 8)]
    jobs: Annotated[int, _between(1, 8)]
    depth: Annotated[int, _between(1, 1000)]
    limit: _Seconds
    graph: _Path
    time: _Seconds
    steps: Annotated[int, _between(1, 10**15)]
    seed: Annotated[int, _between(0, 2**63 - 1)]
    workers: Annotated[int, _between(1, 256)]
    runs: Annotated[int, _between(1, 100_000)]
    out: _Path


class _Flags(_Settings):
    """These name one run's subject, so no file may set them."""

    snapshot: _Path
    file: _Path
    changed: _Path
    around: _Name
    preemption: Annotated[frozenset[JobType], _JOB_TYPES]


_TARGETS = ("nomad", "target", "fault")
_LISTS = ("features", "rules", "skip_rules", "invariants", "instrument")
_UNIT_SECONDS = {"h": 3600, "m": 60, "s": 1, "": 1}
_NUMBER = r"\d{1,9}(?:\.\d+)?"


def apply_settings(arguments: Namespace) -> None:
    """Turn the command's flags from text into values, filling the gaps from the file."""
    flags, from_file = vars(arguments), {"out": Path(".allocheck"), **_file_settings()}
    if any(map(flags.get, _TARGETS)):  # a flag's target replaces the file's, of whatever kind
        from_file = {name: value for name, value in from_file.items() if name not in _TARGETS}
    for name in filter(flags.__contains__, _Flags.__annotations__):
        given, flag = flags[name], f"--{name.replace('_', '-')}"
        flags[name] = from_file.get(name) if given is None else _read(name, given, flag)


def _file_settings() -> dict[str, object]:
    if (path := Path("allocheck.toml")).exists():
        table = parse_toml(read_text(path, MIB), str(path))
    elif (path := Path("pyproject.toml")).exists():
        tools = parse_toml(read_text(path, MIB), str(path)).get("tool")
        table = tools.get("allocheck", {}) if isinstance(tools, dict) else {}
    else:
        return {}
    if not isinstance(table, dict):
        raise InputError(f"{path}: tool.allocheck: expected a table")
    settings, names = {}, _Settings.__annotations__
    for key, value in table.items():
        if (name := key.lower().replace("-", "_")) not in names:
            hint = nearest(name, names) or f"expected: {', '.join(names)}"
            raise InputError(f"{path}: unknown setting {key!r}; {hint}")
        settings[name] = _read(name, value, f"{path}: {key} =")
    return settings


def _read(name: str, value: object, place: str) -> object:
    if name == "baseline":
        return [_convert(name, it, place) for it in (value if isinstance(value, list) else [value])]
    if name in _LISTS and isinstance(value, list):
        return ",".join(str(_convert(name, it, place)) for it in value)
    return _convert(name, value, place)


def _convert(name: str, value: object, place: str) -> object:
    if type(value) not in (str, int, float):
        raise InputError(f"{place} {value!r}: expected text or a number")
    kind, meta = get_args(annotation := _Flags.__annotations__[name])
    try:
        return msgspec.convert(_parse(kind, str(value)), annotation)
    except (msgspec.ValidationError, UnicodeError) as error:
        # This system's file names cannot hold it, and the error says which character.
        is_unnameable = kind is Path and isinstance(error, UnicodeError)
        problem = error if is_unnameable else f"expected {meta.description}"
        raise InputError(f"{place} {value!r}: {problem}") from None


def _parse(kind: object, text: str) -> object:
    """Text that is no value of this kind is left as it is, for msgspec to refuse."""
    word = text.strip().lower()
    if kind is int and re.fullmatch(r"\d{1,20}", word):
        return int(word)
    if kind is float and re.fullmatch(rf"(?:{_NUMBER} ?[hms] ?)+|{_NUMBER}", word):
        amounts = re.findall(f"({_NUMBER}) ?([hms]?)", word)
        return sum(float(number) * _UNIT_SECONDS[unit] for number, unit in amounts)
    if kind is Path and text and b"\0" not in os.fsencode(text):
        return Path(os.path.expanduser(text))
    if kind == frozenset[JobType]:
        return {part.strip() for part in word.split(",")} - {"none"}
    return text.lower() if kind is _Engine else text
