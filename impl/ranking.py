"""Choosing nodes for one group's allocations, scoring again only what each placement changed."""

from collections.abc import Hashable, Iterable, Iterator
from itertools import chain, filterfalse

from allocheck.impl.books import Book
from allocheck.impl.census import Census
from allocheck.impl.compiled import CompiledGroup
from allocheck.impl.league import Division, League
from allocheck.impl.selection import Choice, appraise, is_host_free, steered_from
from allocheck.impl.state import Family, State
from allocheck.spec.model import Alloc
from allocheck.spec.model.choices import Choose


class Ranking:
    """Good for as long as every book that changes is named in `changed`."""

    def __init__(
        self, state: State, family: Family, ask: CompiledGroup, choose: Choose | None
    ) -> None:
        self.ask, self.changed = ask, set[str]()
        self._state, self._family, self._choose = state, family, choose
        spreads = [(ask.group.name, getter) for getter in ask.preferences.getters]
        self._spreads = Census(state, family, spreads)
        self._properties = Census(state, family, ask.properties)
        self._extremes = ask.preferences.extremes(self._spreads.used)
        self._penalised = frozenset[str]()
        # Nodes whose score is their own by now, and not their cohort's.
        self._singled_out: set[str] = set()
        self._hosts = {name for _, name in family.held}
        state.cohorts.refresh()
        self._leagues: dict[bool, League] = {}  # by whether it preempts
        # By the same and a node: the rest of the cohort that the node stands for.
        self._behind: dict[tuple[bool, str], Iterator[str]] = {}

    def best(self, previous: Alloc | None) -> Choice | None:
        """First the node of a sticky disk, then all nodes, then with preemption."""
        state, choose = self._state, self._choose
        home = previous.node if previous and self.ask.group.sticky else None
        if previous or self._penalised:
            penalised = steered_from(previous)
            self.changed |= penalised ^ self._penalised
            self.changed.update(filter(None, [home]))
            self._penalised = penalised
        self._catch_up()
        for preempting in (False, True) if self.ask.job.type in state.preemption else (False,):
            league = self._leagues.get(preempting) or self._found_league(preempting)
            if home and not preempting and league.score(home) is not None:
                name = choose("node", [home]) if choose else home
            elif (leader := league.leader()) is not None:
                name = choose("node", league.in_order()) if choose else leader
            else:
                continue
            return state.books[name], league.score(name) or 0, preempting
        return None

    def _catch_up(self) -> None:
        self._singled_out |= self.changed
        for name in self.changed:
            book = self._state.books.get(name)  # an earlier failure's node may be gone
            if book and (self._spreads.used or self._properties.used):
                self._recount(book)
            for preempting, league in self._leagues.items():
                if (rest := self._behind.pop((preempting, name), None)) is not None:
                    self._draw(preempting, rest, league.places[name])
                league.withdraw(name)
                self._enter(preempting, name)
        self.changed.clear()

    def _recount(self, book: Book) -> None:
        spreads, properties, node = self._spreads, self._properties, book.node
        spreads.recount(node)
        properties.recount(node)
        was, self._extremes = self._extremes, self.ask.preferences.extremes(spreads.used)
        values = spreads.values(node) + properties.values(node)
        for league in self._leagues.values():
            league.unsettle(values if was == self._extremes else None)

    def _boost_of(self, division: Division) -> int | None:
        if division[2] and not self._properties.admits(division[2], self.ask.limits):
            return None
        if not division[1]:
            return 0
        return self.ask.preferences.spread(division[1], self._spreads.used, self._extremes)

    def _found_league(self, preempting: bool) -> League:
        league = self._leagues[preempting] = League(self._boost_of)
        for name in self._singled_out:
            self._enter(preempting, name)
        for cohort in self._cohorts(preempting):
            self._draw(preempting, iter(cohort), None)
        return league

    def _cohorts(self, preempting: bool) -> Iterable[Iterable[str]]:
        state = self._state
        if self.ask.tells_nodes_apart or (self._choose and state.offers_every_node):
            return ([name] for name in state.books)
        alike: dict[Hashable, list[str]] = {}
        for name in sorted(state.cohorts.key_of if preempting else self._hosts):
            alike.setdefault(self._likeness(name, preempting), []).append(name)
        if preempting:
            return alike.values()
        strangers = (filterfalse(self._hosts.__contains__, it) for it in state.cohorts.members())
        return chain(alike.values(), strangers)

    def _likeness(self, name: str, preempting: bool) -> Hashable:
        """Equal for nodes that score alike, and on which evictions would leave the same room."""
        book, held = self._state.books[name], self._family.held
        siblings = held.get((self.ask.group.name, name)), name in self._hosts
        if not preempting:
            return self._state.cohorts.key_of.get(name), siblings
        if name in self._hosts or not self.ask.needs_only_amounts(book):
            return name
        ranked = sorted([(it.job.priority, it.id, it.grant) for it in book.holders.values()])
        # Equal grants mostly share their tasks, and comparing those would cost more than it saves.
        victims = tuple([(priority, id(it.tasks), it.disk_mb) for priority, _, it in ranked])
        return self._state.cohorts.key_of[name], victims

    def samples(self) -> Iterable[Book]:
        """Books that between them show every reason for a refusal."""
        ask, key_of, found = self.ask, self._state.cohorts.key_of, dict[Hashable, Book]()
        for name, book in self._state.books.items():
            alone = ask.tells_nodes_apart or name in self._singled_out
            if alone or not ask.needs_only_amounts(book):
                found[name] = book
            else:
                found[self._likeness(name, False) if name in self._hosts else key_of.get(name)] = (
                    book
                )
        return found.values()

    def _draw(
        self, preempting: bool, cohort: Iterator[str], place: tuple[Division, int] | None
    ) -> None:
        """Enter the cohort's next member that fits. `place` is that of the last one."""
        for name in cohort:
            if name in self._singled_out:
                continue
            if place and self.ask.needs_only_amounts(self._state.books[name]):
                self._leagues[preempting].enter(name, *place)
            elif lack := self._enter(preempting, name):
                if lack == "ports":  # the one thing that members differ in
                    continue
                return
            self._behind[preempting, name] = cohort
            return

    def _enter(self, preempting: bool, name: str) -> str | None:
        """Gives what kept the node out, if anything did."""
        ask, book = self.ask, self._state.books.get(name)
        if not (book and book.node.takes_work and ask.suits(book.node)):
            return "unsuitable"
        if ask.host_scopes and not is_host_free(ask, self._family.held, name):
            return "distinct"
        found = appraise(self._state, self._family, ask, book, preempting, self._penalised)
        if isinstance(found, str):
            return found
        values = self._spreads.values(book.node), self._properties.values(book.node)
        self._leagues[preempting].enter(name, (len(found), *values), sum(found))
        return None
