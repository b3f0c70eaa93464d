"""Choosing the nodes for a batch of new allocations of a plain group.

For such a group, a node's score depends only on its class and on how many of the batch it has
taken. So each such score is worked out once, and a choice is one pop from a heap.
"""

from collections.abc import Iterator
from heapq import heappop, heappush
from itertools import filterfalse

from allocheck.impl.node_state import NodeState
from allocheck.impl.ranking import is_candidate
from allocheck.impl.selection import score_terms
from allocheck.impl.state import JobState, State
from allocheck.impl.task_group import TaskGroup


def is_plain(ask: TaskGroup) -> bool:
    """Whether a placement changes nothing for the group on any other node."""
    is_linked = ask.properties or ask.preferences.getters or ask.group.volumes
    return not (is_linked or ask.host_scopes or ask.tells_nodes_apart)


def best_nodes(
    state: State, job_state: JobState, ask: TaskGroup
) -> Iterator[tuple[NodeState, int]]:
    """Each with its score. The caller places on each before it asks for the next, and changes
    nothing else. It ends when no node has room, or at one where more than amounts decide. Then a
    `Ranking` takes over."""
    state.classes.refresh()
    occupied = {name for _, name in job_state.held}
    classes: list[Iterator[str]] = [iter([name]) for name in occupied]
    classes += (filterfalse(occupied.__contains__, it) for it in state.classes.members())
    scores: dict[tuple[int, int], int | None] = {}  # by class, and how many the node has taken
    heap: list[tuple[int, str, int, int]] = []
    unscored = [(next(it, None), number, 0) for number, it in enumerate(classes)]
    while True:
        for name, number, taken in unscored:
            if name is None:
                continue
            if (number, taken) not in scores:
                if not ask.needs_only_amounts(host := state.nodes[name]):
                    return
                is_suited = taken or is_candidate(ask, host.node)
                terms = score_terms(state, job_state, ask, host, False, ()) if is_suited else ""
                scores[number, taken] = None if isinstance(terms, str) else sum(terms) // len(terms)
            if (score := scores[number, taken]) is not None:
                heappush(heap, (-score, name, number, taken))
        if not heap:
            return
        negated, name, number, taken = heappop(heap)
        if not ask.needs_only_amounts(host := state.nodes[name]):
            return
        yield host, -negated
        unscored = [(name, number, taken + 1)]
        if not taken:  # the next member stands for the class from now on
            unscored.append((next(classes[number], None), number, 0))
