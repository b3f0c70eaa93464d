"""One evaluation of one job: the moves that both kinds of scheduler make."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

from allocheck.impl.books import Book
from allocheck.impl.charges import charge
from allocheck.impl.compiled import CompiledGroup, shape_of
from allocheck.impl.ranking import Ranking
from allocheck.impl.selection import make_room, permitted, take_or_leave
from allocheck.impl.state import State
from allocheck.spec.model import Alloc, Attempt, DesiredStatus, Grant, Job, alloc_id, replace
from allocheck.spec.model.choices import Choose

_Work = TypeVar("_Work")
_BLANK = Alloc("", Job("", ()), "", 0, "", Grant((), 0))  # copying it is four times as fast


class Evaluation:
    """It writes straight to the state; a dry run wraps it in a transaction."""

    def __init__(self, state: State, job_id: str, choose: Choose | None) -> None:
        self.state, self.family, self.choose = state, state.families[job_id], choose
        self.commit = state.commits + 1
        self.unplaced: dict[str, frozenset[str]] = {}  # by group: what the nodes were short of
        self.fresh: dict[str, None] = {}  # the allocations that it placed or updated
        self.freed = False  # an update in place lowered a charge
        self.evicted_jobs: set[str] = set()
        # What this plan stops is free to it, but holds its grant again once the plan is made.
        self._vacated: dict[str, None] = {}
        self._ranking: Ranking | None = None

    def finish(self) -> None:
        for vacated in self._vacated:
            self.state.occupy(self.state.allocs[vacated])
        self.state.journal.assign(self.state, "commits", self.commit)

    def stop(self, alloc: Alloc) -> None:
        if alloc.holds:
            self.state.vacate(alloc)
            self.state.journal.put(self._vacated, alloc.id, None)
            if self._ranking:
                self._ranking.changed.add(alloc.node)
        self._mark(alloc, "stop")

    def lose(self, alloc: Alloc) -> None:
        if alloc.id in self._vacated:  # it has just lost a reconnect
            self.state.journal.drop(self._vacated, alloc.id)
        else:
            self.state.vacate(alloc)
        self._mark(replace(alloc, client="lost"), "stop")

    def notice_silence(self) -> None:
        """Turn unknown what runs on a disconnected node, where that is allowed."""
        for alloc in [each for each in self.family.allocs.values() if each.client == "running"]:
            if (
                self.state.books[alloc.node].node.status == "disconnected"
                and alloc.desired == "run"
                and (alloc.ask.disconnect.lost_after_s or alloc.job.per_node)
            ):
                now_s = self.state.now_s
                self.state.write(
                    replace(alloc, client="unknown", failed_at_s=now_s, was_unknown=True)
                )

    def is_gone(self, alloc: Alloc) -> bool:
        """Of one that holds a grant: whether its node has been silent for too long."""
        status = self.state.books[alloc.node].node.status
        if status != "disconnected" or alloc.desired != "run":
            return status == "down"
        if alloc.client != "unknown":
            return not alloc.job.per_node
        return self.state.now_s - (alloc.failed_at_s or 0) >= alloc.ask.disconnect.lost_after_s

    def _mark(self, alloc: Alloc, desired: DesiredStatus) -> None:
        if alloc.desired == "run":
            alloc = replace(alloc, desired=desired, stopped_in=self.commit, follow_up_at_s=None)
        self.state.write(alloc)

    def update_in_place(self, ask: CompiledGroup, alloc: Alloc) -> bool:
        """Try the new version in the allocation's own room. The trial is rolled back."""
        state, book, old = self.state, self.state.books[alloc.node], alloc.ask
        if shape_of(old) != ask.shape:
            return False
        with state.journal.transaction():
            for holder in list(book.holders.values()):
                if holder.id == alloc.id or not holder.live:
                    state.vacate(holder)
            phases = {task.name: task.lifecycle for task in ask.group.tasks}
            tasks = tuple(replace(it, lifecycle=phases[it.name]) for it in alloc.grant.tasks)
            was, becomes = charge(alloc.grant.tasks), charge(tasks)
            if was == becomes:  # then workloads are no bar either
                for workload in book.node.workloads.values():
                    book.ledger(workload.resource).remove(state.journal, workload)
            self._mark(alloc, "stop")
            possible = (
                bool(permitted(state, self.family, ask, [book], in_place=True))
                and not isinstance(book.reserve(ask.group, (), None, alloc.grant), str)
                and _may_claim_ports(book, alloc, ask)
            )
        if possible:
            updated = replace(alloc, job=ask.job, grant=replace(alloc.grant, tasks=tasks))
            state.vacate(alloc)
            state.write(updated)
            state.occupy(updated)
            self.fresh[alloc.id] = None
            self.freed = self.freed or becomes[0] < was[0] or becomes[1] < was[1]
        return possible

    def place(
        self,
        ask: CompiledGroup,
        index: int,
        only: Book | None,
        previous: Alloc | None,
        history: tuple[Attempt, ...] = (),
        canary: bool = False,
    ) -> bool:
        """Place on the best of all nodes, or on the `only` one, which is permitted already."""
        state, choose = self.state, self.choose
        if only:
            best = take_or_leave(state, self.family, ask, only, previous)
            if best and choose:
                choose("node", [only.node.name])  # keeps step with the reference's choices
            books = [only]
        else:
            if self._ranking is None or self._ranking.ask is not ask:
                self._ranking = Ranking(state, self.family, ask, choose)
            if best := self._ranking.best(previous):
                self._ranking.changed.add(best[0].node.name)
            books = [] if best else self.open_books(ask, self._ranking.samples())
        if best is None:
            reasons = filter(None, (book.shortage(ask.group, ask.ports) for book in books))
            earlier = self.unplaced.get(ask.group.name, frozenset())
            self.unplaced[ask.group.name] = earlier.union(reasons)
            return False
        book, score, preempting = best
        victims = (make_room(state, ask, book, choose) or []) if preempting else []
        grant = book.reserve(ask.group, ask.ports, choose)
        if isinstance(grant, str):
            raise RuntimeError(f"{book.node.name} refused what its trial accepted")
        if state.oversubscription:
            limits = {task.name: task.memory_max_mb for task in ask.group.tasks}
            tasks = tuple(replace(it, memory_max_mb=limits[it.name]) for it in grant.tasks)
            grant = replace(grant, tasks=tasks)
        for victim in victims:
            state.journal.put(self._vacated, victim.id, None)
            if victim.live:
                self._mark(victim, "evict")
                self.evicted_jobs.add(victim.job.id)
        job, group, node = ask.job, ask.group.name, book.node.name
        serial = self.family.serials.get((node, group, index), 0)
        alloc = replace(
            _BLANK,
            id=alloc_id(job.id, group, index, node, serial),
            job=job,
            group=group,
            index=index,
            node=node,
            grant=grant,
            placed_in=self.commit,
            previous=previous.id if previous else None,
            victims=tuple(sorted([victim.id for victim in victims])),
            attempts=history,
            canary=canary,
            score=score if ask.group.disconnect.lost_after_s else 0,
        )
        self.fresh[alloc.id] = None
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


def _may_claim_ports(book: Book, alloc: Alloc, ask: CompiledGroup) -> bool:
    """A port that it has shared so far must be free of everyone else, and of its own others."""
    shared = {port.label for port in alloc.ask.ports if port.ignore_collision}
    claimed = shared.difference(port.label for port in ask.ports if port.ignore_collision)
    places = [(port.address, port.number) for port in alloc.grant.ports]
    owned = {(it.address, it.number) for it in alloc.grant.ports if it.label not in shared}
    return all(
        place in owned or (book.ports[place[0]].is_free(place[1]) and places.count(place) == 1)
        for place, port in zip(places, alloc.grant.ports, strict=True)
        if port.label in claimed
    )
