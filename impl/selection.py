"""Choosing a node, and victims on it, by trial reservations."""

from collections.abc import Collection, Iterable

from allocheck.impl.books import Book
from allocheck.impl.compiled import CompiledGroup
from allocheck.impl.state import Family, State
from allocheck.spec.choices import Choose
from allocheck.spec.cluster import Alloc
from allocheck.spec.constants import PRIORITY_GAP, SCORE_ONE, SHARE_STEPS, TEN_TO_THE


def permitted(
    state: State, family: Family, ask: CompiledGroup, books: Iterable[Book], *, in_place: bool
) -> list[Book]:
    """The books whose nodes pass constraints and distinctness."""
    hosts = family.live if in_place else family.held
    passing = [book for book in books if ask.suits(book.node)]
    for scope in ask.host_scopes:
        passing = [book for book in passing if (scope, book.node.name) not in hosts]
    for scope, value_of, limit in ask.properties:
        used: dict[str | None, int] = {None: limit}  # a node without the property takes none
        for (counted, name), count in family.live.items():
            if counted == scope:
                value = value_of(state.books[name].node)
                used[value] = used.get(value, 0) + count
        passing = [book for book in passing if used.get(value_of(book.node), 0) < limit]
    return passing


def best_book(
    state: State,
    family: Family,
    ask: CompiledGroup,
    books: list[Book],
    penalised: Collection[str],
    choose: Choose | None,
) -> Book | None:
    """Preemption is tried only when no node has room without it."""
    for preempting in (False, True) if ask.job.type in state.preemption else (False,):
        ranking = []
        for book in books:
            with state.journal.transaction():
                if preempting and make_room(state, ask, book, None) is None:
                    continue
                if book.reserve(ask.group, ask.ports, None) is not None:
                    name = book.node.name
                    siblings = family.held.get((ask.group.name, name), 0)
                    score = _score(book, siblings, ask.group.count, name in penalised)
                    ranking.append((-score, name))
        if ranking and choose:
            return state.books[choose("node", [name for _, name in sorted(ranking)])]
        if ranking:
            return state.books[min(ranking)[1]]
    return None


def _score(book: Book, siblings: int, count: int, penalised: bool) -> int:
    """Read off the ledgers, while the trial reservation stands."""
    total = 20 * SCORE_ONE
    for ledger in (book.cpu, book.memory):
        total -= TEN_TO_THE[SHARE_STEPS * (ledger.budget - ledger.reserved) // ledger.budget]
    total //= 18
    if siblings:
        total += SCORE_ONE * (-1 - siblings) // count
    return (total - SCORE_ONE * penalised) // (1 + (siblings > 0) + penalised)


def make_room(
    state: State, ask: CompiledGroup, book: Book, choose: Choose | None
) -> list[Alloc] | None:
    """Vacate victims until the group fits, and return them. On None, roll back."""
    if book.trial(ask.group, ask.ports):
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
        if book.trial(ask.group, ask.ports):
            return [alloc for alloc in reversed(taken) if not _spare(state, ask, book, alloc)]
    return None


def _spare(state: State, ask: CompiledGroup, book: Book, alloc: Alloc) -> bool:
    with state.journal.transaction() as attempt:
        state.occupy(alloc)
        spared = book.trial(ask.group, ask.ports)
        if spared:
            attempt.commit()
    return spared
