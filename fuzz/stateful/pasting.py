"""Events as Python source, so that the steps which Hypothesis prints can be pasted into a test."""

from dataclasses import dataclass, is_dataclass
from typing import Any

from allocheck.spec.model.events import Event
from allocheck.triage.walk import non_defaults


@dataclass(frozen=True)
class Drawn:
    """An event that prints without its defaults. Hypothesis would print a page for each job."""

    event: Event

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(as_source(self.event))


class OneLine(tuple[Event, ...]):
    """Several events that print likewise."""

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(f"[{', '.join(map(as_source, self))}]")


def unwrapped(event: Event | Drawn) -> Event:
    return event.event if isinstance(event, Drawn) else event


def as_source(value: Any) -> str:
    """It needs only `from allocheck.model import *`."""
    if is_dataclass(value):
        fields = ", ".join(f"{it.name}={as_source(own)}" for it, own in non_defaults(value))
        return f"{'events.' * isinstance(value, Event)}{type(value).__name__}({fields})"
    if isinstance(value, tuple):
        return f"({', '.join(map(as_source, value))}{',' * (len(value) == 1)})"
    return repr(value)
