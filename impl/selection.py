"""Judging one node for an allocation, and choosing victims on it, by trial reservations."""

from collections.abc import Container, Iterable

from allocheck.impl.books import Book
from allocheck.impl.census import Census
from allocheck.impl.compiled import CompiledGroup
from allocheck.impl.state import Family, State
from allocheck.spec.model import Alloc
from allocheck.spec.model.choices import Choose
from allocheck.spec.model.constants import PRIORITY_GAP, SCORE_ONE, SHARE_STEPS, TEN_TO_THE

Choice = tuple[Book, int, bool]  # with its score, and whether it takes evictions


def permitted(
    state: State, family: Family, ask: CompiledGroup, books: Iterable[Book], *, in_place: bool
) -> list[Book]:
    """The books whose nodes pass constraints and distinctness."""
    hosts, census = family.live if in_place else family.held, Census(state, family, ask.properties)
    return [
        book
        for book in books
        if ask.suits(book.node)
        and is_host_free(ask, hosts, book.node.name)
        and census.admits(census.values(book.node), ask.limits)
    ]


def is_host_free(ask: CompiledGroup, hosts: Container[tuple[str | None, str]], name: str) -> bool:
    return not any((scope, name) in hosts for scope in ask.host_scopes)


def steered_from(previous: Alloc | None) -> frozenset[str]:
    """The nodes on which the allocation's ancestors failed."""
    if previous is None:
        return frozenset()
    own = [previous.node] if previous.client == "failed" else []
    return frozenset(own + [attempt.failed_on for attempt in previous.attempts])


def appraise(
    state: State,
    family: Family,
    ask: CompiledGroup,
    book: Book,
    preempting: bool,
    penalised: Container[str],
) -> list[int] | str:
    """The terms of the node's score, all but the spread; or what it is short of."""
    cpu, memory = book.cpu, book.memory
    free_cpu, free_memory, _ = left = _left_after(ask, book)
    if min(left) < 0 or not ask.needs_only_amounts(book):
        with state.journal.transaction():
            if preempting and make_room(state, ask, book, None) is None:
                return "victims"
            if isinstance(lack := book.reserve(ask.group, ask.ports, None), str):
                return lack
            free_cpu, free_memory = cpu.budget - cpu.reserved, memory.budget - memory.reserved
    fit = (
        20 * SCORE_ONE
        - TEN_TO_THE[SHARE_STEPS * free_cpu // cpu.budget]
        - TEN_TO_THE[SHARE_STEPS * free_memory // memory.budget]
    ) // 18
    terms, node = [SCORE_ONE - fit if state.algorithm == "spread" else fit], book.node
    if siblings := family.held.get((ask.group.name, node.name)):
        terms.append(SCORE_ONE * (-1 - siblings) // (ask.group.count or 1))
    if node.name in penalised:
        terms.append(-SCORE_ONE)
    if (affinity := ask.preferences.affinity(node)) is not None:
        terms.append(affinity)
    return terms


def take_or_leave(
    state: State, family: Family, ask: CompiledGroup, book: Book, previous: Alloc | None
) -> Choice | None:
    """For a job on every node, which has no choice to make."""
    for preempting in (False, True) if ask.job.type in state.preemption else (False,):
        terms = appraise(state, family, ask, book, preempting, steered_from(previous))
        if not isinstance(terms, str):
            return book, sum(terms) // len(terms), preempting
    return None


def make_room(
    state: State, ask: CompiledGroup, book: Book, choose: Choose | None
) -> list[Alloc] | None:
    """Vacate victims until the group fits, and return them. On None, roll back."""
    if _has_room(ask, book):
        return []
    ceiling = ask.job.priority - PRIORITY_GAP
    queue = sorted(
        (alloc.job.priority, alloc.id)
        for alloc in book.holders.values()
        if alloc.job.priority <= ceiling and alloc.job.id != ask.job.id
    )
    taken: list[Alloc] = []
    while queue:
        entry = queue[0]
        if choose:
            entry = entry[0], choose("victim", [name for rank, name in queue if rank == entry[0]])
        queue.remove(entry)
        taken.append(book.holders[entry[1]])
        state.vacate(taken[-1])
        if _has_room(ask, book):  # so the last is needed
            last = taken.pop()
            return [last, *(it for it in reversed(taken) if not _spare(state, ask, book, it))]
    return None


def _spare(state: State, ask: CompiledGroup, book: Book, alloc: Alloc) -> bool:
    with state.journal.transaction() as attempt:
        state.occupy(alloc)
        if spared := _has_room(ask, book):
            attempt.commit()
    return spared


def _has_room(ask: CompiledGroup, book: Book) -> bool:
    if ask.needs_only_amounts(book):
        return min(_left_after(ask, book)) >= 0
    return not book.shortage(ask.group, ask.ports)


def _left_after(ask: CompiledGroup, book: Book) -> tuple[int, int, int]:
    """Cpu, memory and disk, for a group that needs only amounts."""
    cpu, memory, disk = book.cpu, book.memory, book.disk
    return (
        cpu.budget - cpu.reserved - ask.amounts[0],
        memory.budget - memory.reserved - ask.amounts[1],
        disk.budget - disk.reserved - ask.group.disk_mb,
    )
