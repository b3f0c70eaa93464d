"""Building the records that contracts pass to both sides, from numbers that may be symbolic."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

from allocheck.impl.journal import Journal
from allocheck.impl.node_state import NodeState
from allocheck.impl.state import State
from allocheck.spec.allocation.resources import offer
from allocheck.spec.model import Alloc, Cluster, Grant, Group, Job, Node, TaskGrant

_T = TypeVar("_T")


def nth(options: Sequence[_T], index: int) -> _T:
    """A branch for each option, so that what is chosen is a plain value."""
    return next(option for number, option in enumerate(options) if number == index)


def text(number: int, alphabet: str) -> str:
    """Counting from 0 gives every text over the alphabet, the shortest first."""
    if not number:
        return ""
    rest, last = divmod(number - 1, len(alphabet))
    return text(rest, alphabet) + alphabet[last]


def members(mask: int, of: Sequence[_T]) -> tuple[_T, ...]:
    return tuple(it for it, bit in zip(of, reversed(f"{mask:b}"), strict=False) if bit == "1")


def holder(grant: Grant) -> Alloc:
    return Alloc("other", Job("other", (Group("app"),)), "app", 0, "n1", grant)


def alloc_of(job: Job, name: str, node: str, memory_mb: int = 1, group: str = "app") -> Alloc:
    return Alloc(name, job, group, 0, node, Grant((TaskGrant("t", 1, memory_mb),), 0))


def state_of(nodes: Iterable[Node], jobs: Iterable[Job], allocs: Iterable[Alloc] = ()) -> State:
    """The implementation's."""
    state = State(Cluster.release)
    for node in nodes:
        state.store_node(node)
    for job in jobs:
        state.store_job(job.id, job)
    for alloc in allocs:
        state.write(alloc)
        if alloc.holds:
            state.occupy(alloc)
    return state


def offers_agree(node: Node, group: Group, held: Grant) -> bool:
    host, other = NodeState(Journal(), node), holder(held)
    host.hold(other)
    expected = offer(node, group, [other])
    given = host.reserve(group, group.ports, None)
    return isinstance(given, str) if isinstance(expected, str) else given == expected
