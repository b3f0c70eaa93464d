"""A user's own invariants, as rules."""

import inspect
import re
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import redirect_stdout
from functools import partial
from types import ModuleType

from allocheck.adapter import INVARIANT_MARK
from allocheck.checks.rules import rule_of
from allocheck.checks.rules.base import Breach, Rule
from allocheck.checks.rules.step import Step
from allocheck.checks.targets.loading import Function, load, where_raised
from allocheck.errors import InputError

Invariant = Function | str  # text is MODULE:FUNCTION, or a MODULE for all that it has marked


def invariant_rules(given: Iterable[Invariant], adapter: Callable[[], object]) -> list[Rule]:
    """Those that are given, and the adapter's marked methods. `adapter` gives the one in use."""
    methods = _marked(type(adapter()))
    rules: dict[str, Rule] = {}
    for function in dict.fromkeys([*(it for each in given for it in _functions(each)), *methods]):
        name = getattr(function, "__name__", "").lower()
        if not (words := re.findall("[a-z0-9]+", name)):
            raise InputError(f"invariants: {function!r} is not a function with a name in ASCII")
        rule = rule_of(f"invariant.{'-'.join(words)}")
        if rules.setdefault(rule.id, rule) is not rule:
            raise InputError(f"invariants: two of them would be called {rule.id}; rename one")
        takes = len(inspect.signature(function).parameters)
        if takes not in (1, 2):
            forms = "(cluster), (cluster, adapter), or as a method (self) or (self, cluster)"
            raise InputError(f"{rule.id}: its parameters must be {forms}")
        rule.check = partial(_breaches, rule.id, function, function in methods, takes, adapter)
    return list(rules.values())


def _functions(given: Invariant) -> list[Function]:
    found = load(given, "--invariants") if isinstance(given, str) else given
    if not isinstance(found, ModuleType):
        return [found]
    if not (functions := _marked(found)):
        raise InputError(f"--invariants {given}: none of its functions has @allocheck.invariant")
    return functions


def _marked(owner: object) -> list[Function]:
    functions = inspect.getmembers(owner, inspect.isfunction)
    return [it for _, it in functions if hasattr(it, INVARIANT_MARK)]


def _breaches(
    rule: str,
    function: Function,
    is_method: bool,
    takes: int,
    adapter: Callable[[], object],
    step: Step,
) -> Iterator[Breach]:
    arguments = (adapter(), step.after) if is_method else (step.after, adapter())
    try:
        with redirect_stdout(sys.stderr):
            answer = function(*arguments[:takes])
    except AssertionError as error:
        line = traceback.extract_tb(error.__traceback__)[-1].line
        answer = str(error).partition("\n")[0] or f"this fails: {line}"
    except Exception as error:
        raise InputError(f"{rule} has a mistake at {where_raised(error)}: {error!r}") from error
    if not isinstance(answer, bool | str | None):
        kind = type(answer).__name__
        raise InputError(f"{rule} gave a {kind}; it must give True, False, None or text")
    if answer is False or (isinstance(answer, str) and answer):
        promise = (function.__doc__ or "").strip().partition("\n\n")[0]
        expected = " ".join(promise.split()).removesuffix(".") or f"{function.__name__} holds"
        yield Breach(expected, answer or "it does not")
