"""The one check behind `cores.exclusive`, `ports.exclusive` and `devices.exclusive`."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from allocheck.checks.rules.allocs import names
from allocheck.checks.rules.base import Breach
from allocheck.checks.rules.step import Step
from allocheck.spec.model import Alloc

_Resource = TypeVar("_Resource")


def held_twice(
    step: Step, held: Callable[[Alloc], Iterable[_Resource]], in_words: Callable[[_Resource], str]
) -> Iterator[Breach]:
    """A breach for each core, port or device that has two live holders on one node."""
    for node, allocs in step.live_by_node.items():
        holders: dict[_Resource, list[Alloc]] = {}
        for alloc in allocs:
            for resource in held(alloc):
                holders.setdefault(resource, []).append(alloc)
        for resource, sharers in holders.items():
            if len(sharers) > 1:
                expected = f"{in_words(resource)} of {node} has one holder"
                yield Breach(expected, f"it has {len(sharers)}: {names(sharers)}")
