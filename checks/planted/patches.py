"""Putting one function in the place of another for a while, from outside.

The replacement may call the function that it replaces, and then gets the real one. Where several
replace one function, each gets the one that was given before it.
"""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache
from types import CodeType, FunctionType
from typing import Any, Generic, TypeVar, TypeVarTuple

Arguments = TypeVarTuple("Arguments")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Patch(Generic[*Arguments, Result]):
    function: Callable[[*Arguments], Result]
    replacement: Callable[[*Arguments], Result]

    @property
    def target(self) -> str:
        return address_of(self.function)


AnyPatch = Patch[*tuple[Any, ...], Any]


def address_of(function: Callable[..., Any]) -> str:
    """Such as "impl.ledger:Ledger.reserve"."""
    return f"{function.__module__.removeprefix('allocheck.')}:{function.__qualname__}"


@contextmanager
def patched(patches: Iterable[AnyPatch]) -> Iterator[None]:
    """For the whole process. Doing so again inside, with the same patches, changes nothing."""
    replacements: dict[Callable[..., Any], list[Callable[..., Any]]] = {}
    for patch in patches:
        replacements.setdefault(patch.function, []).append(patch.replacement)
    with ExitStack() as undo:
        for function, layers in replacements.items():
            if not isinstance(function, FunctionType):
                raise TypeError(f"{function!r} is not a plain function")
            undo.callback(_install, function, function.__code__, function.__kwdefaults__)
            _install(function, _dispatch.__code__, {"_layers": [_real(function), *layers]})
        yield


@cache
def _real(function: FunctionType) -> FunctionType:
    """A copy, made before it is first patched."""
    real = FunctionType(function.__code__, function.__globals__, None, function.__defaults__)
    real.__kwdefaults__ = function.__kwdefaults__
    return real


def _dispatch(*arguments: Any, _layers: list[Callable[..., Any]], **keywords: Any) -> Any:
    """The body of every patched function. A layer is off the stack while it runs."""
    layer = _layers.pop()
    try:
        return layer(*arguments, **keywords)
    finally:
        _layers.append(layer)


def _install(function: FunctionType, code: CodeType, defaults: dict[str, Any] | None) -> None:
    """The function object itself is changed, and not a name for it, so that every module that has
    imported it sees the change. Caches would keep the old answers, so they are cleared."""
    function.__code__, function.__kwdefaults__ = code, defaults
    for name, module in list(sys.modules.items()):
        if name.startswith(("allocheck.impl.", "allocheck.spec.")):
            for value in vars(module).values():
                if hasattr(value, "cache_clear"):
                    value.cache_clear()
