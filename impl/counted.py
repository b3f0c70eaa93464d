"""The service and batch scheduler."""

from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from allocheck.impl.backoff import next_history, retry_time_s
from allocheck.impl.compiled import CompiledGroup, shape_of
from allocheck.impl.evaluation import Evaluation
from allocheck.spec.cluster import Alloc


class _Vacancy(NamedTuple):
    number: int
    previous: Alloc | None = None
    is_retry: bool = False


def schedule_counted(run: Evaluation) -> None:
    members, lost = _sweep(run)
    groups = run.family.groups
    for name, allocs in members.items():
        count = groups[name].group.count if name in groups else 0
        allocs.sort(key=lambda alloc: (alloc.client == "failed", alloc.index))
        while len(allocs) > count:
            run.stop(allocs.pop())

    replacements: dict[str, list[_Vacancy]] = {name: [] for name in groups}
    additions: dict[str, list[_Vacancy]] = {name: [] for name in groups}
    for name, ask in groups.items():
        kept = sorted(members.get(name, ()), key=lambda alloc: alloc.index)
        for alloc in kept:
            if vacancy := _review(run, ask, alloc):
                (additions if vacancy.is_retry else replacements)[name].append(vacancy)
        additions[name] += _shortfall(ask, kept, lost.get(name, []))

    for work in (replacements, additions):
        for ask, vacancies in run.in_turn(work):
            for vacancy in vacancies:
                if ask.group.name in run.unplaced:
                    break
                _fill(run, ask, vacancy)


def _sweep(run: Evaluation) -> tuple[dict[str, list[Alloc]], dict[str, list[Alloc]]]:
    """By group: the allocations that count toward it, and the live ones just found lost."""
    job = run.family.job
    members: dict[str, list[Alloc]] = {}
    lost: dict[str, list[Alloc]] = {}
    for alloc in list(run.family.allocs.values()):
        if alloc.holds and run.state.books[alloc.node].node.status != "ready":
            run.lose(alloc)
            if alloc.desired == "run":
                lost.setdefault(alloc.group, []).append(alloc)
        elif alloc.live:
            members.setdefault(alloc.group, []).append(alloc)
        elif alloc.desired == "run" and job is not None and not job.stopped:
            is_batch = job.type == "batch"
            if alloc.job.version == job.version if is_batch else alloc.client == "failed":
                members.setdefault(alloc.group, []).append(alloc)
    return members, lost


def _review(run: Evaluation, ask: CompiledGroup, alloc: Alloc) -> _Vacancy | None:
    """Bring a member up to date, or say that it needs replacing."""
    outdated = alloc.job.version != ask.job.version
    if alloc.live:
        stays = not outdated or run.update_in_place(ask, alloc)
        return None if stays else _Vacancy(alloc.index, alloc)
    retry_s = retry_time_s(alloc)
    if alloc.forced or (retry_s is not None and retry_s <= run.state.now_s):
        return _Vacancy(alloc.index, alloc, is_retry=True)
    if retry_s is not None:
        alloc = replace(alloc, follow_up_at_s=retry_s)
        run.state.write(alloc)
    return _Vacancy(alloc.index, alloc) if outdated and shape_of(alloc.ask) != ask.shape else None


def _shortfall(ask: CompiledGroup, kept: list[Alloc], lost: list[Alloc]) -> list[_Vacancy]:
    room = ask.group.count - len(kept)
    heirs = [_Vacancy(it.index, it) for it in sorted(lost, key=lambda alloc: alloc.index)[:room]]
    taken = {alloc.index for alloc in kept}.union(heir.number for heir in heirs)
    unused = (_Vacancy(index) for index in range(ask.group.count) if index not in taken)
    return heirs + list(islice(unused, room - len(heirs)))


def _fill(run: Evaluation, ask: CompiledGroup, vacancy: _Vacancy) -> None:
    state, previous = run.state, vacancy.previous
    with state.journal.transaction() as attempt:
        if previous and state.allocs[previous.id].desired == "run":
            run.stop(previous)
        history = next_history(previous, state.now_s) if previous and vacancy.is_retry else ()
        books = run.open_books(ask, state.books.values())
        if run.place(ask, vacancy.number, books, previous, history):
            attempt.commit()
