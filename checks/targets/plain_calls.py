"""Talking to an `Adapter`: which of the plain methods it has, and calling them.

An exception in the scheduler passes through, for the judge to see as a crash. A mistake in the
adapter becomes an error that says what to change.
"""

import inspect
import sys
import traceback
from collections.abc import Hashable, Iterable, Mapping
from contextlib import redirect_stdout
from typing import Any, NamedTuple

from allocheck.adapter import Adapter
from allocheck.checks.targets.loading import where_raised
from allocheck.codec import nearest
from allocheck.errors import InputError, TargetError
from allocheck.target import Feature

_PARAMETERS = {
    "add_node": ("name", "cpu", "memory"),
    "submit": ("job", "count", "cpu", "memory"),
    "placements": (),
    "finish": ("job", "instance"),
    "scale": ("job", "count"),
    "cancel": ("job",),
    "remove_node": ("name",),
}
_REQUIRED = ("add_node", "submit", "placements")
# Given by name, and only to a method that has a parameter of that name.
_OPTIONS = {"add_node": ("labels",), "submit": ("requires", "ports", "one_per_node")}
_FEATURES: dict[str, Feature] = {
    "scale": "scaling",
    "cancel": "stopping",
    "remove_node": "node-down",
    "requires": "selectors",
    "ports": "static-ports",
    "one_per_node": "distinct-hosts",
}
# Raised by a line of the adapter itself, these say that it calls its scheduler wrongly.
_SLIPS = (AttributeError, ImportError, NameError, TypeError)


class Placement(NamedTuple):
    job: str
    instance: Hashable
    node: str


class PlainCalls:
    def __init__(self, adapter: Adapter) -> None:
        self.adapter, self._name = adapter, type(adapter).__name__
        self.made: list[str] = []  # each call so far, as Python
        self._methods = {it for it in _PARAMETERS if callable(getattr(adapter, it, None))}
        for method in (it for it in _REQUIRED if it not in self._methods):
            hint = nearest(method, vars(type(adapter))).replace("did you mean", "is that")
            raise TargetError(f"{self._name} needs a method {_usage(method)}; {hint}".rstrip("; "))
        self._options = {it: self._options_of(it) for it in sorted(self._methods)}
        if "requires" in self._options["submit"] and not self._options["add_node"]:
            raise TargetError(f"{self._name}.submit takes `requires`, so add_node needs `labels`")
        if adapter.job_type not in ("batch", "service"):
            raise TargetError(f'{self._name}.job_type must be "batch" or "service"')

    def _options_of(self, method: str) -> set[str]:
        function, usual = getattr(self.adapter, method), _PARAMETERS[method]
        if inspect.iscoroutinefunction(function):
            raise TargetError(f"{self._name}.{method} must not be async: run the loop inside it")
        signature, offered = inspect.signature(function), _OPTIONS.get(method, ())
        options = set(offered).intersection(signature.parameters)
        try:
            signature.bind(*usual, **dict.fromkeys(options))
        except TypeError as error:
            more = f", which may go on with {', '.join(offered)}" * bool(offered)
            message = f"{self._name}.{method}: {error}; write it as {_usage(method)}{more}"
            raise TargetError(message) from None
        return options

    @property
    def features(self) -> frozenset[Feature]:
        has = self._methods.union(*self._options.values())
        found = {feature for name, feature in _FEATURES.items() if name in has}
        if self.adapter.job_type == "batch":
            found |= {"batch", "no-services"}
        if "finish" not in has:
            found.add("no-finish")
        return frozenset(found)

    def call(self, method: str, *arguments: object, **options: object) -> Any:
        if method not in self._methods:
            raise InputError(f"the scenario needs {self._name} to have {_usage(method)}")
        taken = self._options[method]
        # A node's labels matter only to a job that requires one.
        for name in (it for it in options if options[it] and it not in (*taken, "labels")):
            raise InputError(f"the scenario needs {self._name}.{method} to take `{name}`")
        options = {name: options[name] for name in sorted(taken)}
        if method != "placements":
            given = [*map(repr, arguments), *(f"{key}={it!r}" for key, it in options.items())]
            self.made.append(f"{method}({', '.join(given)})")
        try:
            with redirect_stdout(sys.stderr):
                answer = getattr(self.adapter, method)(*arguments, **options)
                return list(answer) if inspect.isgenerator(answer) else answer
        except _SLIPS as error:
            if not self._is_raised_in_adapter(error):
                raise
            message = f"{self._name}.{method} has a mistake at {where_raised(error)}: {error!r}"
            raise TargetError(message) from error

    def _is_raised_in_adapter(self, error: Exception) -> bool:
        *_, (frame, _) = traceback.walk_tb(error.__traceback__)
        own = (it for it in type(self.adapter).__mro__ if issubclass(it, Adapter))
        return frame.f_code.co_qualname.startswith(tuple(f"{it.__qualname__}." for it in own))

    def placements(
        self, jobs: Mapping[str, object], nodes: Mapping[str, object]
    ) -> list[Placement]:
        """`jobs` and `nodes` are all that it has been told of."""
        answer, gave = self.call("placements"), f"{self._name}.placements gave"
        wanted = "it must give a (job, instance, node) for each instance that runs"
        if isinstance(answer, Mapping | str) or not isinstance(answer, Iterable):
            raise TargetError(f"{gave} {type(answer).__name__}; {wanted}")
        rows = list(answer)
        for row in rows:
            if not (isinstance(row, tuple | list) and len(row) == 3):
                raise TargetError(f"{gave} {row!r}; {wanted}")
            for name, known, method in ((row[0], jobs, "submit"), (row[2], nodes, "add_node")):
                if not (isinstance(name, str) and name in known):
                    problem = f"{name!r} is not a name that {method} was given"
                    raise TargetError(f"{gave} {row!r}, but {problem}; {wanted}")
            if not isinstance(row[1], Hashable):
                raise TargetError(f"{gave} {row!r}; an instance must be hashable, like a number")
        return [Placement(*row) for row in rows]


def _usage(method: str) -> str:
    return f"{method}({', '.join(('self', *_PARAMETERS[method]))})"
