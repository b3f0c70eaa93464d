"""The system and sysbatch scheduler."""

from allocheck.impl.compiled import CompiledGroup, shape_of
from allocheck.impl.evaluation import Evaluation
from allocheck.spec.cluster import Alloc

# A node, an index, and the allocation that was last there under that name.
_Vacancy = tuple[str, int, Alloc | None]


def schedule_everywhere(run: Evaluation) -> None:
    groups = run.family.groups
    work = {name: _vacancies(run, ask) for name, ask in groups.items()}
    outdated = _sweep(run)
    replaced = [
        alloc
        for name, ask in groups.items()
        for alloc in sorted(outdated.get(name, ()), key=lambda alloc: (alloc.index, alloc.node))
        if not run.update_in_place(ask, alloc)
    ]
    for alloc in replaced:
        run.stop(alloc)
        work[alloc.group].append((alloc.node, alloc.index, alloc))
    for ask, vacancies in run.in_turn(work):
        for name, index, previous in sorted(vacancies, key=lambda vacancy: vacancy[:2]):
            if books := run.open_books(ask, [run.state.books[name]]):
                run.place(ask, index, books, previous)


def _sweep(run: Evaluation) -> dict[str, list[Alloc]]:
    """Stop what is unwanted, and give by group what needs updating."""
    outdated: dict[str, list[Alloc]] = {}
    for alloc in [each for each in run.family.allocs.values() if each.holds]:
        node, ask = run.state.books[alloc.node].node, run.family.groups.get(alloc.group)
        if node.status != "ready":
            run.lose(alloc)
        elif alloc.desired != "run":
            continue
        elif (
            ask is None
            or alloc.index >= ask.group.count
            or (node.eligible and node.datacenter not in ask.job.datacenters)
        ):
            run.stop(alloc)
        elif alloc.job.version != ask.job.version:
            if node.eligible:
                outdated.setdefault(alloc.group, []).append(alloc)
            elif run.state.release.stops_outdated_on_ineligible:
                run.stop(alloc)
    return outdated


def _vacancies(run: Evaluation, ask: CompiledGroup) -> list[_Vacancy]:
    family, once = run.family, ask.job.type == "sysbatch"
    vacancies: list[_Vacancy] = []
    for name, book in run.state.books.items():
        if book.node.takes_work and book.node.datacenter in ask.job.datacenters:
            for index in range(ask.group.count):
                last = family.allocs.get(family.latest.get((name, ask.group.name, index), ""))
                if last is None or not (last.live or (once and shape_of(last.ask) == ask.shape)):
                    vacancies.append((name, index, last))
    return vacancies
