"""Free choices: where the scheduler has several answers to pick from.

Nomad shuffles its nodes, draws ports at random, and evaluates jobs in parallel, so one scenario has
many right outcomes. The reference scheduler (see reference/) makes every such choice by calling one
function, `choose`. Given `canonical`, it always does the same. Given a `choose` that tries each
option in turn, it shows all that may happen. That is a little more than Nomad does: every node that
fits is on offer, whereas Nomad never takes the worst of those that it compared (see
allocation/scoring.py).

>>> canonical("port", range(20000, 32001))
20000
"""

import zlib
from collections.abc import Iterable
from itertools import islice
from typing import Literal, Protocol, TypeVar

ChoiceKind = Literal["evaluation", "group", "node", "port", "core", "device", "victim"]
Option = TypeVar("Option", str, int)
_MOST_OPTIONS = 8  # a port range has thousands


class Choose(Protocol):
    def __call__(self, kind: ChoiceKind, options: Iterable[Option]) -> Option:
        """Pick one of the options. There is at least one, and the canonical one comes first."""


def canonical(kind: ChoiceKind, options: Iterable[Option]) -> Option:
    """The best score; among equals the lowest node name, port, core and victim name."""
    return next(iter(options))


def seeded(seed: int) -> Choose:
    """Arbitrary, as Nomad is, but a function of the question, so that two programs agree."""

    def choose(kind: ChoiceKind, options: Iterable[Option]) -> Option:
        offered = list(islice(options, _MOST_OPTIONS))
        return offered[zlib.crc32(f"{seed} {kind} {offered}".encode()) // 7 % len(offered)]

    return choose
