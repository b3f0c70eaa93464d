"""Every free choice of a scheduler goes through one `choose`."""

from collections.abc import Iterable
from typing import Literal, Protocol, TypeVar

ChoiceKind = Literal["evaluation", "group", "node", "port", "core", "victim"]
Option = TypeVar("Option", str, int)


class Choose(Protocol):
    def __call__(self, kind: ChoiceKind, options: Iterable[Option]) -> Option:
        """Pick one of the options. There is at least one, and the canonical one comes first."""


def canonical(kind: ChoiceKind, options: Iterable[Option]) -> Option:
    """The best score; among equals the lowest node name, port, core and victim name."""
    return next(iter(options))
