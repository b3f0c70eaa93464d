"""Changing a function's behaviour for a while, from outside, so that its module holds no trace."""

import ast
import importlib
import inspect
import sys
import textwrap
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache, reduce
from types import CodeType, FunctionType


class Patch:
    """Replacements in one function's source, as `ast.unparse` prints it: layout never matters.

    `target` is like "impl.books:Book.reserve". `edits` alternate old text and new.
    """

    def __init__(self, target: str, *edits: str) -> None:
        self.target = target
        self.edits = tuple(zip(edits[::2], edits[1::2], strict=True))


@cache
def function_at(target: str) -> FunctionType:
    module, _, path = target.partition(":")
    found = reduce(getattr, path.split("."), importlib.import_module(f"allocheck.{module}"))
    function = inspect.unwrap(found)  # type: ignore[arg-type]
    if not isinstance(function, FunctionType):
        raise TypeError(f"{target} is not a function")
    return function


@cache
def _original_source(target: str) -> str:
    return ast.unparse(ast.parse(textwrap.dedent(inspect.getsource(function_at(target)))))


def _patched_code(target: str, edits: Iterable[tuple[str, str]]) -> CodeType:
    source = _original_source(target)
    for old, new in edits:
        if source.count(old) != 1:
            raise ValueError(f"{target} holds {old!r} {source.count(old)} times, not once")
        source = source.replace(old, new)
    constants = compile(source, f"<patched {target}>", "exec").co_consts
    name = function_at(target).__name__
    return next(it for it in constants if isinstance(it, CodeType) and it.co_name == name)


@contextmanager
def patched(patches: Iterable[Patch]) -> Iterator[None]:
    """The function's code is swapped, so every importer of it sees the change."""
    edits: dict[str, list[tuple[str, str]]] = {}
    for patch in patches:
        edits.setdefault(patch.target, []).extend(patch.edits)
    new = {function_at(target): _patched_code(target, each) for target, each in edits.items()}
    old = {function: function.__code__ for function in new}
    try:
        _install(new)
        yield
    finally:
        _install(old)


def _install(codes: dict[FunctionType, CodeType]) -> None:
    for function, code in codes.items():
        function.__code__ = code
    if codes:
        _clear_caches()


def _clear_caches() -> None:
    """They would keep answers from code that has been swapped out."""
    for name, module in list(sys.modules.items()):
        if name.startswith(("allocheck.impl.", "allocheck.spec.")):
            for value in vars(module).values():
                if hasattr(value, "cache_clear"):
                    value.cache_clear()
