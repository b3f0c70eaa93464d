"""Choosing a node, and victims on it, by trial reservations."""

from collections.abc import Iterable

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
    previous: Alloc | None,
    choose: Choose | None,
) -> tuple[Book, int] | None:
    """With its score. First the node of a sticky disk, then all nodes, then with preemption."""
    group, preferences = ask.group, ask.preferences
    penalised = [attempt.failed_on for attempt in previous.attempts] if previous else []
    if previous and previous.client == "failed":
        penalised.append(previous.node)
    usage = preferences.usage(
        (state.books[name].node, count)
        for (scope, name), count in family.live.items()
        if scope == group.name
    )
    home = (
        [it for it in books if it.node.name == previous.node] if previous and group.sticky else []
    )
    may_preempt = ask.job.type in state.preemption
    for tried, preempting in ((home, False), (books, False), (books if may_preempt else [], True)):
        scores = {}
        for book in tried:
            with state.journal.transaction():
                if preempting and make_room(state, ask, book, None) is None:
                    continue
                if not isinstance(book.reserve(group, ask.ports, None), str):
                    node = book.node
                    siblings = family.held.get((group.name, node.name), 0)
                    others = (
                        SCORE_ONE * (-1 - siblings) // (group.count or 1) if siblings else None,
                        -SCORE_ONE if node.name in penalised else None,
                        preferences.affinity(node),
                        preferences.spread([it(node) for it in preferences.getters], usage) or None,
                    )
                    terms = [_fit(state, book), *(term for term in others if term is not None)]
                    scores[node.name] = sum(terms) // len(terms)
        if scores:
            ranking = sorted(scores, key=lambda name: (-scores[name], name))
            name = choose("node", ranking) if choose else ranking[0]
            return state.books[name], scores[name]
    return None


def _fit(state: State, book: Book) -> int:
    """Read off the ledgers, while the trial reservation stands."""
    total = 20 * SCORE_ONE
    for ledger in (book.cpu, book.memory):
        total -= TEN_TO_THE[SHARE_STEPS * (ledger.budget - ledger.reserved) // ledger.budget]
    return SCORE_ONE - total // 18 if state.algorithm == "spread" else total // 18


def make_room(
    state: State, ask: CompiledGroup, book: Book, choose: Choose | None
) -> list[Alloc] | None:
    """Vacate victims until the group fits, and return them. On None, roll back."""
    if not book.shortage(ask.group, ask.ports):
        return []
    ceiling = ask.job.priority - PRIORITY_GAP
    queue = sorted(
        (alloc.job.priority, alloc.id)
        for alloc in book.holders.values()
        if alloc.job.priority <= ceiling and alloc.job.id != ask.job.id
    )
    with state.journal.transaction():
        for _, victim in queue:
            state.vacate(book.holders[victim])
        if book.shortage(ask.group, ask.ports):
            return None
    taken: list[Alloc] = []
    while queue:
        entry = queue[0]
        if choose:
            entry = entry[0], choose("victim", [name for rank, name in queue if rank == entry[0]])
        queue.remove(entry)
        taken.append(book.holders[entry[1]])
        state.vacate(taken[-1])
        if not book.shortage(ask.group, ask.ports):
            return [alloc for alloc in reversed(taken) if not _spare(state, ask, book, alloc)]
    return None


def _spare(state: State, ask: CompiledGroup, book: Book, alloc: Alloc) -> bool:
    with state.journal.transaction() as attempt:
        state.occupy(alloc)
        spared = not book.shortage(ask.group, ask.ports)
        if spared:
            attempt.commit()
    return spared
