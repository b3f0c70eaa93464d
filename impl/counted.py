"""The service and batch scheduler."""

from collections import Counter
from itertools import count, islice
from typing import NamedTuple

from allocheck.impl.backoff import next_history, retry_time_s
from allocheck.impl.compiled import CompiledGroup, shape_of
from allocheck.impl.evaluation import Evaluation
from allocheck.impl.pacing import Pace, enrol
from allocheck.impl.reconnects import settle_reconnects
from allocheck.spec.model import Alloc, Job, replace


class _Vacancy(NamedTuple):
    number: int
    previous: Alloc | None = None
    is_retry: bool = False
    canary: bool = False
    older: CompiledGroup | None = None


def schedule_counted(run: Evaluation) -> None:
    settle_reconnects(run)
    run.notice_silence()
    members, lost = _sweep(run)
    job, groups = run.family.job, run.family.groups
    if job is None or job.stopped:
        return
    additions, outdated = {}, {}
    for name, ask in groups.items():
        kept = _without_surplus(run, ask, members.get(name, []))
        additions[name], outdated[name] = _review(run, ask, kept)
        additions[name] += _shortfall(ask, kept, lost.get(name, []))

    replacements, paces = {}, {}
    for name, ask in groups.items():
        replacing = [
            _Vacancy(alloc.index, alloc)
            for alloc in sorted(outdated[name], key=lambda alloc: (alloc.index, alloc.node))
            if not run.update_in_place(ask, alloc)
        ]
        paces[name] = pace = Pace(run, job, ask.group, len(replacing))
        pace.in_place, pace.new = len(outdated[name]) - len(replacing), len(additions[name])
        replacements[name], additions[name] = _paced(run, ask, pace, replacing, additions[name])

    names = Counter(
        (it.group, it.canary, it.index) for it in run.family.allocs.values() if _counts(it, job)
    )
    over: set[CompiledGroup] = set()
    for work in (replacements, additions):
        for ask, vacancies in run.in_turn(work):
            for vacancy in vacancies:
                if ask in over:
                    break
                if not (_fill(run, ask, vacancy, names) or vacancy.older):
                    over.add(ask)
    _set_timers(run, job)
    enrol(run, job, paces)


def _counts(alloc: Alloc, job: Job) -> bool:
    """Whether it counts toward its group."""
    is_current = alloc.job.version == job.version
    if alloc.migration == "retire":
        return is_current
    if alloc.superseded or alloc.desired != "run":
        return False
    return alloc.holds or (is_current if job.type == "batch" else alloc.client == "failed")


def _sweep(run: Evaluation) -> tuple[dict[str, list[Alloc]], dict[str, list[Alloc]]]:
    """By group: the allocations that count toward it, and those that did until just found lost."""
    job, deployment = run.family.job, run.family.governing
    sponsor = deployment.id if deployment and deployment.active else None
    members: dict[str, list[Alloc]] = {}
    lost: dict[str, list[Alloc]] = {}
    for alloc in list(run.family.allocs.values()):
        ask = run.family.groups.get(alloc.group)
        counts = job is not None and not job.stopped and _counts(alloc, job)
        if alloc.holds and run.is_gone(alloc):
            run.lose(alloc)
            if counts and not alloc.canary:
                lost.setdefault(alloc.group, []).append(alloc)
        elif ask is None or not ask.group.count or (alloc.canary and alloc.deployment != sponsor):
            is_stale = (
                alloc.canary and job is not None and not job.stopped and alloc.deployment != sponsor
            )
            if alloc.desired == "run" and (alloc.holds or counts or is_stale):
                run.stop(alloc)
        elif counts:
            members.setdefault(alloc.group, []).append(alloc)
        elif alloc.live and alloc.migration == "retire":
            run.stop(alloc)
    return members, lost


def _without_surplus(run: Evaluation, ask: CompiledGroup, members: list[Alloc]) -> list[Alloc]:
    stoppable = [it for it in members if not (it.canary or it.client == "unknown")]
    if len(stoppable) > ask.group.count:
        owner: dict[int, Alloc] = {}
        for alloc in stoppable:
            if alloc.job.version >= owner.get(alloc.index, alloc).job.version:
                owner[alloc.index] = alloc
        stoppable.sort(key=lambda it: it.index)
        stoppable.sort(
            key=lambda it: (
                4 * (it.client == "failed")
                + 2 * (owner[it.index] is not it)
                + (it.migration != "none")
            )
        )
        surplus = {alloc.id: alloc for alloc in stoppable[ask.group.count :]}
        for alloc in surplus.values():
            if alloc.desired == "run":
                run.stop(alloc)
        members = [alloc for alloc in members if alloc.id not in surplus]
    return sorted(members, key=lambda alloc: alloc.index)


def _review(
    run: Evaluation, ask: CompiledGroup, kept: list[Alloc]
) -> tuple[list[_Vacancy], list[Alloc]]:
    """The members that migrate or are due for a reschedule, and those that are outdated."""
    vacancies, outdated = [], []
    spare = ask.group.count - sum(not (it.canary or it.client == "unknown") for it in kept)
    for alloc in (each for each in kept if each.desired == "run"):
        silent = alloc.client == "unknown"
        if alloc.holds and not silent and alloc.migration != "none":
            run.stop(alloc)
            if not alloc.canary and alloc.migration != "retire":
                vacancies.append(_Vacancy(alloc.index, alloc))
        elif _is_due(run, alloc):
            if silent and not alloc.canary and (spare := spare - 1) < 0:
                continue
            vacancies.append(_Vacancy(alloc.index, alloc, True, alloc.canary))
        elif alloc.job.version != ask.job.version and not silent:
            outdated += [alloc] * (alloc.holds or shape_of(alloc.ask) != ask.shape)
    return vacancies, outdated


def _is_due(run: Evaluation, alloc: Alloc) -> bool:
    if alloc.failed_at_s is None or _awaits_deployment(run, alloc):
        return False
    retry_s = retry_time_s(alloc)
    if alloc.client == "unknown" and not run.state.release.disconnect_awaits_delay:
        return alloc.ask.disconnect.replace
    return alloc.forced or (retry_s is not None and retry_s <= run.state.now_s)


def _awaits_deployment(run: Evaluation, alloc: Alloc) -> bool:
    deployment = run.family.governing
    if deployment and deployment.id == alloc.deployment:
        return (
            alloc.healthy is not False
            or deployment.status == "failed"
            or alloc.group not in deployment.groups
        )
    return False


def _shortfall(ask: CompiledGroup, kept: list[Alloc], lost: list[Alloc]) -> list[_Vacancy]:
    present = [it.index for it in kept if not it.canary]
    present += [it.index for it in lost if it.migration == "retire"]
    room = max(0, ask.group.count - len(present))
    lost = sorted((it for it in lost if it.migration != "retire"), key=lambda alloc: alloc.index)
    heirs = [_Vacancy(it.index, it) for it in lost[:room]]
    taken = set(present).union(heir.number for heir in heirs)
    unused = (_Vacancy(index) for index in range(ask.group.count) if index not in taken)
    return heirs + list(islice(unused, room - len(heirs)))


def _paced(
    run: Evaluation, ask: CompiledGroup, pace: Pace, replacing: list[_Vacancy], new: list[_Vacancy]
) -> tuple[list[_Vacancy], list[_Vacancy]]:
    if not (pace.halted or pace.canarying):
        return replacing[: max(0, pace.budget - len(new) * pace.rolling)], new
    heirs = []
    for vacancy in new:
        if (previous := vacancy.previous) is None:
            continue
        held_back = pace.canarying and previous.job.version != ask.job.version
        heirs.append(
            vacancy._replace(older=CompiledGroup(previous.job, previous.ask) if held_back else None)
        )
    if pace.canarying:
        taken = [
            it.index
            for it in run.family.allocs.values()
            if it.canary and it.group == ask.group.name and _counts(it, ask.job)
        ]
        numbers = [vacancy.number for vacancy in replacing]
        for _ in range(pace.canaries_short(len(taken))):
            number = next((it for it in numbers if it not in taken), None)
            taken.append(
                next(it for it in count() if it not in taken) if number is None else number
            )
            heirs.append(_Vacancy(taken[-1], canary=True))
    return [], heirs


def _fill(
    run: Evaluation, ask: CompiledGroup, vacancy: _Vacancy, names: Counter[tuple[str, bool, int]]
) -> bool:
    """`names` counts the members by group, kind and index."""
    state, group, leaving = run.state, ask.group.name, None
    previous, key = vacancy.previous, (group, vacancy.canary, vacancy.number)
    if previous is None and not names[key]:  # the usual case, in which a refusal undoes nothing
        names[key] = run.place(ask, vacancy.number, None, None, (), vacancy.canary)
        return bool(names[key])
    with state.journal.transaction() as attempt:
        if previous and (stored := state.allocs[previous.id]).desired == "run":
            if stored.client == "unknown":
                state.write(replace(stored, superseded=True))
            else:
                run.stop(stored)
            if not _counts(state.allocs[stored.id], ask.job):
                leaving = group, stored.canary, stored.index

        def is_free(index: int) -> bool:
            return names[group, vacancy.canary, index] == (
                leaving == (group, vacancy.canary, index)
            )

        number = vacancy.number if is_free(vacancy.number) else next(filter(is_free, count()))
        history = next_history(previous, state.now_s) if previous and vacancy.is_retry else ()
        if run.place(vacancy.older or ask, number, None, previous, history, vacancy.canary):
            attempt.commit()
            names[group, vacancy.canary, number] += 1
            if leaving:
                names[leaving] -= 1
            return True
    return False


def _set_timers(run: Evaluation, job: Job) -> None:
    now_s = run.state.now_s
    for alloc in list(run.family.allocs.values()):
        if alloc.failed_at_s is None or alloc.desired != "run":
            continue
        times = []
        if _counts(alloc, job) and not alloc.forced and not _awaits_deployment(run, alloc):
            times.append(retry_time_s(alloc) or now_s)
        if alloc.client == "unknown":
            times.append(alloc.failed_at_s + alloc.ask.disconnect.lost_after_s)
        if (at_s := min((it for it in times if it > now_s), default=None)) is not None:
            run.state.write(replace(alloc, follow_up_at_s=at_s))
