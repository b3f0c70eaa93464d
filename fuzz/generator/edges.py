"""Moving one field of a job or node to an edge: zero, one, a huge value, or a switch turned.

Under Atheris, a field may also take any value that the target's own code suggests.

It goes by the types alone, so a new field needs no edit here.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, TypeVar

from allocheck.fuzz.generator.features import Draw
from allocheck.fuzz.generator.source import ValueSource
from allocheck.spec.model import JobSpec, NodeSpec, replace
from allocheck.spec.model import events as ev
from allocheck.spec.model.ranges import MAX_AMOUNT
from allocheck.spec.model.validity import event_problem
from allocheck.triage.walk import Field, fields_of, records_in

_Subject = TypeVar("_Subject", JobSpec, NodeSpec)
_HUGE = MAX_AMOUNT // 10  # so that later events, which add to a value, are still valid
_MOST_INSTANCES = 65  # judging more would slow the search too much
_OF_INSTANCES = ("count", "canary")  # a scheduler makes a record for each of so many
_OF_EVERY_TARGET = ("count", "cpu_mhz", "memory_mb", "core_mhz")


def variants(record: Any, edges: Callable[[Field, Any], tuple[Any, ...]]) -> Iterator[Any]:
    """The record with one field, however deep, at one of its edges."""
    for field in fields_of(record):
        value = getattr(record, field.name)
        yield from (replace(record, **{field.name: it}) for it in edges(field, value))
        for index, inner in enumerate(records_in(value)):
            for new in variants(inner, edges):
                is_one = not isinstance(value, tuple)
                whole = new if is_one else (*value[:index], new, *value[index + 1 :])
                yield replace(record, **{field.name: whole})


def at_an_edge(draw: Draw, record: _Subject) -> _Subject:
    """Now and then, and only if a server would take it."""
    source = draw.source
    while isinstance(source, ValueSource) and source.one_in(2):
        record = _moved(draw, record, partial(_given, source.number(), source.word()))
    return _moved(draw, record, _edges) if draw.maybe("edges", 2) else record


def _moved(
    draw: Draw, record: _Subject, edges: Callable[[Field, Any], tuple[Any, ...]]
) -> _Subject:
    moved: _Subject = draw.pick([record, *variants(record, edges)])
    event = ev.RunJob(moved) if isinstance(moved, JobSpec) else ev.AddNode(moved)
    return record if event_problem(event) else moved


def _edges(field: Field, value: Any) -> tuple[Any, ...]:
    # A field at its default may belong to a feature that the target lacks.
    if value == field.default and field.name not in _OF_EVERY_TARGET:
        return ()
    if isinstance(value, bool):
        return (not value,)
    if not isinstance(value, int):
        return ()
    if field.name.endswith("_s"):
        return 0, _HUGE  # a short one would ring while the scenario plays
    return (0, 1) if field.name in _OF_INSTANCES else (0, 1, 100, _HUGE)


def _given(number: int, word: str, field: Field, value: Any) -> tuple[Any, ...]:
    if field.name in _OF_INSTANCES and (value or field.name == "count"):
        return (number % _MOST_INSTANCES,)
    if field.name in ("id", "value") and value:  # a job's ID, or what a constraint compares with
        return (word,)
    if field.name == "meta":
        return tuple({**value, key: word} for key in value)
    # What a node reserves has the same names as what a task asks for, but a default of 0.
    is_in_use = (field.name in _OF_EVERY_TARGET and field.default) or value != field.default
    return (number,) if type(value) is int and is_in_use and not field.name.endswith("_s") else ()
