"""Loading and calling a user's own code."""

import importlib
import os
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from functools import reduce
from typing import Any

from allocheck.errors import InputError, TargetError

Function = Callable[..., Any]


def load(name: str, flag: str) -> Any:
    """MODULE, or MODULE:NAME."""
    module, _, path = name.partition(":")
    if os.getcwd() not in sys.path:  # as with `python -m`
        sys.path.insert(0, os.getcwd())
    try:
        with redirect_stdout(sys.stderr):
            return reduce(getattr, filter(None, path.split(".")), importlib.import_module(module))
    except (Exception, SystemExit) as error:
        raise InputError(f"{flag} {name}: {type(error).__name__}: {error}") from None


def load_factory(name: str) -> Function:
    module, _, path = name.partition(":")
    if not (module and path):
        raise InputError(f"--target {name}: expected MODULE:FACTORY, such as mine.adapter:Adapter")
    factory: Function = load(name, "--target")
    if not callable(factory):
        raise InputError(f"--target {name}: {path} is neither a class nor a function")
    return factory


def name_of(function: Function) -> str:
    """As a flag would give it."""
    return f"{function.__module__}:{getattr(function, '__qualname__', 'factory')}"


def where_raised(error: BaseException) -> str:
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"{frame.filename}, line {frame.lineno}"


@contextmanager
def calling(member: str) -> Iterator[None]:
    """An adapter's prints must not reach the standard output of `--json`."""
    try:
        with redirect_stdout(sys.stderr):
            yield
    except TargetError:
        raise
    except (Exception, SystemExit) as error:
        message = f"the target's {member} failed: {error!r} ({where_raised(error)})"
        raise TargetError(message) from error
