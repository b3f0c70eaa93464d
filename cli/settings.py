"""Settings: flags win over `allocheck.toml`, or else `[tool.allocheck]` in `pyproject.toml`."""

import difflib
import os
import re
import tomllib
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

from allocheck.errors import InputError
from allocheck.files import MIB, read_text

ENGINES = ("random", "hypothesis", "atheris")
_UNIT_SECONDS = {"h": 3600, "m": 60, "s": 1, "": 1}
_AMOUNT = r"(\d{1,9}(?:\.\d+)?) ?([hms]?) ?"


def _duration(text: str) -> float:
    text = text.strip().lower()
    whole = re.fullmatch(r"(?:\d{1,9}(?:\.\d+)? ?[hms] ?)+|\d{1,9}(?:\.\d+)?", text)
    seconds = sum(float(n) * _UNIT_SECONDS[unit] for n, unit in re.findall(_AMOUNT, text))
    if not whole or seconds <= 0:
        raise ValueError("expected a duration such as 90s, 5m or 1h30m")
    return seconds


def _whole_number(low: int, high: int) -> Callable[[str], int]:
    def read(text: str) -> int:
        if not re.fullmatch(r"\d{1,20}", text := text.strip()) or not low <= int(text) <= high:
            raise ValueError(f"expected a whole number from {low} to {high}")
        return int(text)

    return read


def _engine(text: str) -> str:
    if text.lower() not in ENGINES:
        raise ValueError(f"expected one of: {', '.join(ENGINES)}")
    return text.lower()


def _job_types(text: str) -> frozenset[str]:
    kinds = frozenset(part.strip().lower() for part in text.split(",")) - {"none"}
    if not kinds <= {"service", "batch", "system", "sysbatch"}:
        raise ValueError("expected none, or some of: service, batch, system, sysbatch")
    return kinds


def _text(text: str) -> str:
    if not text or "\0" in text:
        raise ValueError("expected a name")
    return text


def _path(text: str) -> Path:
    os.fsencode(text)  # raises a ValueError where this system's file names cannot hold it
    return Path(os.path.expanduser(_text(text)))


_READERS: dict[str, Callable[[str], object]] = {
    "nomad": _text,
    "against": _text,
    "baseline": _text,
    "dask": _text,
    "target": _text,
    "fault": _text,
    "engine": _engine,
    "profile": _text,
    "nodes": _whole_number(1, 8),
    "jobs": _whole_number(1, 8),
    "depth": _whole_number(1, 1000),
    "limit": _duration,
    "graph": _path,
    "time": _duration,
    "steps": _whole_number(1, 10**15),
    "seed": _whole_number(0, 2**63 - 1),
    "workers": _whole_number(1, 256),
    "runs": _whole_number(1, 100_000),
    "out": _path,
}
# These name one run's subject, so no file may set them.
_FLAG_READERS: dict[str, Callable[[str], object]] = {
    "snapshot": _path,
    "file": _path,
    "preemption": _job_types,
}
_TARGETS = ("nomad", "target", "fault")
_DEFAULTS = {"out": Path(".allocheck")}


def apply_settings(arguments: Namespace) -> None:
    """Turn the command's flags from text into values, filling the gaps from the file."""
    from_file = _file_settings()
    if any(getattr(arguments, name, None) for name in _TARGETS):  # a flag's target wins whole
        from_file = {name: value for name, value in from_file.items() if name not in _TARGETS}
    for name in (_READERS | _FLAG_READERS).keys() & vars(arguments).keys():
        given = getattr(arguments, name)
        unset = from_file.get(name, _DEFAULTS.get(name))
        setattr(arguments, name, unset if given is None else _read(name, given, f"--{name}"))


def _read(name: str, value: object, place: str) -> object:
    if name == "baseline":  # one, or a list
        return [
            _read_one(name, it, place) for it in (value if isinstance(value, list) else [value])
        ]
    return _read_one(name, value, place)


def _read_one(name: str, value: object, place: str) -> object:
    try:
        if type(value) not in (str, int, float):
            raise ValueError("expected text or a number")
        return (_READERS | _FLAG_READERS)[name](str(value))
    except ValueError as error:
        raise InputError(f"{place} {value!r}: {error}") from None


def _file_settings() -> dict[str, object]:
    path = Path("allocheck.toml")
    if path.exists():
        table = _toml(path)
    elif (path := Path("pyproject.toml")).exists():
        tools = _toml(path).get("tool")
        table = tools.get("allocheck", {}) if isinstance(tools, dict) else {}
    else:
        return {}
    if not isinstance(table, dict):
        raise InputError(f"{path}: tool.allocheck: expected a table")
    settings = {}
    for key, value in table.items():
        if key.lower() not in _READERS:
            close = difflib.get_close_matches(key.lower(), _READERS, n=1)
            hint = f'did you mean "{close[0]}"?' if close else f"expected: {', '.join(_READERS)}"
            raise InputError(f"{path}: unknown setting {key!r}; {hint}")
        settings[key.lower()] = _read(key.lower(), value, f"{path}: {key} =")
    return settings


def _toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path, MIB))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not valid TOML: {error}") from None
