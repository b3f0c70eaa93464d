"""The system and sysbatch scheduler."""

from allocheck.impl.compiled import CompiledGroup, shape_of
from allocheck.impl.evaluation import Evaluation
from allocheck.impl.pacing import Pace, enrol
from allocheck.impl.predicates import reaches
from allocheck.spec.model import Alloc, Job

# A node, an index, the allocation that was last there under that name, and whether it is a canary.
_Vacancy = tuple[str, int, Alloc | None, bool]


def schedule_everywhere(run: Evaluation, job: Job) -> None:
    groups = run.family.groups
    work = {name: _vacancies(run, ask) for name, ask in groups.items()}
    expired = {it.id for it in run.family.allocs.values() if it.holds and run.is_gone(it)}
    run.notice_silence()
    outdated, paces, replaced = _sweep(run, expired), {}, []
    for name, ask in groups.items():
        allocs = sorted(outdated.get(name, ()), key=lambda alloc: (alloc.index, alloc.node))
        replacing = [alloc for alloc in allocs if not run.update_in_place(ask, alloc)]
        paces[name] = pace = Pace(run, job, ask.group, len(replacing))
        pace.in_place, pace.new = len(allocs) - len(replacing), len(work[name])
        allowed = 0 if pace.halted else max(0, pace.budget)
        if pace.canarying:
            current = (it for it in run.family.allocs.values() if it.job.version == job.version)
            present = sum(
                it.canary and it.live and it.group == name and it.id not in run.fresh
                for it in current
            )
            allowed = pace.canaries_short(present)
        replaced += [(alloc, pace.canarying) for alloc in replacing[:allowed]]
    for alloc, canary in replaced:
        run.stop(alloc)
        work[alloc.group].append((alloc.node, alloc.index, alloc, canary))
    for ask, vacancies in run.in_turn(work):
        for name, index, previous, canary in sorted(vacancies, key=lambda vacancy: vacancy[:2]):
            if books := run.open_books(ask, [run.state.books[name]]):
                run.place(ask, index, books[0], previous, (), canary)
    if not job.stopped:
        enrol(run, job, paces)


def _sweep(run: Evaluation, expired: set[str]) -> dict[str, list[Alloc]]:
    """Stop what is unwanted, and give by group what needs updating."""
    outdated: dict[str, list[Alloc]] = {}
    for alloc in [each for each in run.family.allocs.values() if each.holds]:
        node, ask = run.state.books[alloc.node].node, run.family.groups.get(alloc.group)
        if alloc.id in expired:
            run.lose(alloc)
        elif alloc.desired != "run":
            continue
        elif (
            ask is None
            or alloc.index >= ask.group.count
            or alloc.migration != "none"
            or (node.takes_work and not reaches(ask.job, node))
        ):
            run.stop(alloc)
        elif alloc.job.version != ask.job.version and node.status == "ready" and not node.drain:
            if node.eligible:
                outdated.setdefault(alloc.group, []).append(alloc)
            elif run.state.release.stops_outdated_on_ineligible:
                run.stop(alloc)
    return outdated


def _vacancies(run: Evaluation, ask: CompiledGroup) -> list[_Vacancy]:
    family, once = run.family, ask.job.type == "sysbatch"
    vacancies: list[_Vacancy] = []
    for name, book in run.state.books.items():
        if book.node.takes_work and reaches(ask.job, book.node):
            for index in range(ask.group.count):
                last = family.allocs.get(family.latest.get((name, ask.group.name, index), ""))
                if last is None or not (last.live or (once and shape_of(last.ask) == ask.shape)):
                    vacancies.append((name, index, last, False))
    return vacancies
