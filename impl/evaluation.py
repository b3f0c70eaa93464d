"""One evaluation of one job: the moves that both kinds of scheduler make."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TypeVar

from allocheck.impl.books import Book
from allocheck.impl.charges import charge
from allocheck.impl.compiled import CompiledGroup, shape_of
from allocheck.impl.selection import best_book, make_room, permitted
from allocheck.impl.state import State
from allocheck.spec.choices import Choose
from allocheck.spec.cluster import Alloc, Attempt, DesiredStatus, alloc_id

_Work = TypeVar("_Work")


class Evaluation:
    """It writes straight to the state; a dry run wraps it in a transaction."""

    def __init__(self, state: State, job_id: str, choose: Choose | None) -> None:
        self.state, self.family, self.choose = state, state.families[job_id], choose
        self.commit = state.commits + 1
        self.unplaced: set[str] = set()
        self.evicted_jobs: set[str] = set()
        # What this plan stops is free to it, but holds its grant again once the plan is made.
        self._vacated: dict[str, None] = {}

    def finish(self) -> None:
        for vacated in self._vacated:
            self.state.occupy(self.state.allocs[vacated])
        self.state.journal.assign(self.state, "commits", self.commit)

    def stop(self, alloc: Alloc) -> None:
        if alloc.holds:
            self.state.vacate(alloc)
            self.state.journal.put(self._vacated, alloc.id, None)
        self._mark(alloc, "stop")

    def lose(self, alloc: Alloc) -> None:
        self.state.vacate(alloc)
        self._mark(replace(alloc, client="lost"), "stop")

    def _mark(self, alloc: Alloc, desired: DesiredStatus) -> None:
        if alloc.desired == "run":
            alloc = replace(alloc, desired=desired, stopped_in=self.commit, follow_up_at_s=None)
        self.state.write(alloc)

    def update_in_place(self, ask: CompiledGroup, alloc: Alloc) -> bool:
        """Try the new version in the allocation's own room. The trial's grant is thrown away."""
        state, book, old = self.state, self.state.books[alloc.node], alloc.ask
        if shape_of(old) != ask.shape:
            return False
        phases = {task.name: task.lifecycle for task in ask.group.tasks}
        tasks = tuple(replace(task, lifecycle=phases[task.name]) for task in alloc.grant.tasks)
        with state.journal.transaction():
            for holder in list(book.holders.values()):
                if holder.id == alloc.id or not holder.live:
                    state.vacate(holder)
            if charge(tasks) == charge(alloc.grant.tasks):  # then workloads are no bar either
                for workload in book.node.workloads.values():
                    book.ledger(workload.resource).remove(state.journal, workload)
            self._mark(alloc, "stop")
            possible = bool(permitted(state, self.family, ask, [book], in_place=True))
            changed_ports = [port for port in ask.ports if port not in old.ports]
            possible = possible and book.trial(ask.group, changed_ports)
        if possible:
            updated = replace(alloc, job=ask.job, grant=replace(alloc.grant, tasks=tasks))
            state.vacate(alloc)
            state.write(updated)
            state.occupy(updated)
        return possible

    def place(
        self,
        ask: CompiledGroup,
        index: int,
        books: list[Book],
        previous: Alloc | None,
        history: tuple[Attempt, ...] = (),
    ) -> bool:
        """Place on the best of `books`, which are permitted already."""
        state, choose = self.state, self.choose
        penalised = [attempt.failed_on for attempt in previous.attempts] if previous else []
        if previous and previous.client == "failed":
            penalised.append(previous.node)
        book = best_book(state, self.family, ask, books, penalised, choose)
        if book is None:
            self.unplaced.add(ask.group.name)
            return False
        victims = make_room(state, ask, book, choose) or []
        grant = book.reserve(ask.group, ask.ports, choose)
        if grant is None:
            raise RuntimeError(f"{book.node.name} refused what its trial accepted")
        for victim in victims:
            state.journal.put(self._vacated, victim.id, None)
            if victim.live:
                self._mark(victim, "evict")
                self.evicted_jobs.add(victim.job.id)
        job, group, node = ask.job, ask.group.name, book.node.name
        serial = self.family.serials.get((node, group, index), 0)
        alloc = Alloc(
            id=alloc_id(job.id, group, index, node, serial),
            job=job,
            group=group,
            index=index,
            node=node,
            grant=grant,
            placed_in=self.commit,
            previous=previous.id if previous else None,
            victims=tuple(sorted(victim.id for victim in victims)),
            attempts=history,
        )
        state.write(alloc)
        state.occupy(alloc, reserved=True)
        return True

    def open_books(self, ask: CompiledGroup, books: Iterable[Book]) -> list[Book]:
        ready = (book for book in books if book.node.takes_work)
        return permitted(self.state, self.family, ask, ready, in_place=False)

    def in_turn(self, work: dict[str, list[_Work]]) -> Iterator[tuple[CompiledGroup, list[_Work]]]:
        """Each group that has work, in the chosen order."""
        waiting = sorted(name for name, items in work.items() if items)
        while waiting:
            name = self.choose("group", tuple(waiting)) if self.choose else waiting[0]
            waiting.remove(name)
            yield self.family.groups[name], work[name]
