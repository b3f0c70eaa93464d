"""One evaluation of a service or batch job: reconcile, pace, place, and set the timers."""

from collections.abc import Iterator
from itertools import chain, count, islice

from allocheck.impl.backoff import next_history, retry_time_s
from allocheck.impl.evaluation import Evaluation
from allocheck.impl.pacing import Pace, update_deployment
from allocheck.impl.reconciler import Placement, counted, held_by_deployment, reconcile
from allocheck.impl.reconnects import settle_reconnects
from allocheck.impl.task_group import TaskGroup
from allocheck.spec.model import Alloc, Job, replace

# How many of a group's allocations bear each name. Canaries have names of their own, so the key is
# whether it is a canary's, and the index.
_Names = dict[tuple[bool, int], int]


def schedule_generic(run: Evaluation) -> None:
    settle_reconnects(run)
    run.mark_unknown()
    job = run.job_state.job
    if job is None or job.stopped:
        run.lose(run.lost())
        run.stop_all(run.allocs.live)
        return
    paces, updates, additions = [], {}, {}
    for ask, outdated, placements in reconcile(run, job):
        paces.append(pace := Pace(run, ask, outdated, len(placements)))
        updates[ask.group.name], additions[ask.group.name] = _paced(pace, placements)
    refused: set[TaskGroup] = set()
    for ask, placements in chain(run.in_turn(updates), run.in_turn(additions)):
        if ask not in refused and not _place_all(run, ask, placements):
            refused.add(ask)
    set_timers(run, job)
    update_deployment(run, job, paces)


def _paced(pace: Pace, placements: list[Placement]) -> tuple[list[Placement], list[Placement]]:
    """The destructive updates and the other placements that the deployment allows now."""
    if not (pace.halted or pace.canarying):
        allowed = max(0, pace.budget() - (len(placements) if pace.rolling else 0))
        return [Placement(alloc.index, alloc) for alloc in pace.destructive[:allowed]], placements
    # The group does not grow. What fails or leaves is replaced, during canaries by its own version.
    replacements = []
    for placement in placements:
        if previous := placement.previous:
            held_back = pace.canarying and previous.job.version != pace.ask.job.version
            older = TaskGroup(previous.job, previous.ask) if held_back else None
            replacements.append(placement._replace(older=older))
    return [], replacements + (_canaries(pace) if pace.canarying else [])


def _canaries(pace: Pace) -> list[Placement]:
    """They are named after the allocations that they will replace, while there are any."""
    allocs = pace.run.allocs
    present = counted(allocs, pace.ask.job) & pace.rows & allocs.canary[True]
    taken = {alloc.index for alloc in allocs.select(present)}
    candidates = chain((alloc.index for alloc in pace.destructive), count())
    free = (index for index in candidates if index not in taken)
    canaries = []
    for index in islice(free, pace.canaries_short(present)):
        taken.add(index)
        canaries.append(Placement(index, canary=True))
    return canaries


def _place_all(run: Evaluation, ask: TaskGroup, placements: list[Placement]) -> bool:
    """Gives up when the current version is refused. An older one may just be the larger."""
    members = run.allocs.select(counted(run.allocs, ask.job) & run.allocs.group[ask.group.name])
    names: _Names = {}
    for alloc in members:
        names[alloc.canary, alloc.index] = names.get((alloc.canary, alloc.index), 0) + 1
    if len(placements) > 1 and not any(it.previous or it.canary for it in placements):
        placements = placements[run.place_batch(ask, _claimed(placements, names)) :]
    for placement in placements:
        if placement.previous is None:
            placed = _place(run, ask, placement, names)
        else:  # the predecessor makes way only if its replacement is placed
            with run.state.journal.transaction() as attempt:
                _make_way(run, run.state.allocs[placement.previous.id], names)
                if placed := _place(run, ask, placement, names):
                    attempt.commit()
        if not (placed or placement.older):
            return False
    return True


def _make_way(run: Evaluation, previous: Alloc, names: _Names) -> None:
    if previous.desired != "run":
        return
    if previous.client == "unknown":  # it is not stopped, as it may come back
        run.state.write(replace(previous, superseded=True))
    else:
        run.stop(previous)
    if previous.migration != "retire":  # which keeps its name, though it is stopped
        run.state.journal.count(names, (previous.canary, previous.index), -1)


def _index_for(placement: Placement, names: _Names) -> int:
    """It gets the name that it was meant to, or the lowest free one if that is taken."""
    if (placement.canary, placement.name_index) not in names:
        return placement.name_index
    return next(each for each in count() if (placement.canary, each) not in names)


def _claimed(placements: list[Placement], names: _Names) -> Iterator[int]:
    for placement in placements:
        index = _index_for(placement, names)
        names[placement.canary, index] = 1
        yield index


def _place(run: Evaluation, ask: TaskGroup, placement: Placement, names: _Names) -> bool:
    _, previous, rescheduled, canary, older = placement
    index = _index_for(placement, names)
    history = next_history(previous, run.state.now_s) if previous and rescheduled else ()
    if placed := run.place(older or ask, index, None, previous, history, canary):
        names[canary, index] = 1
    return placed


def set_timers(run: Evaluation, job: Job) -> None:
    """For each reschedule delay that still runs, and for the expiry of what is unknown."""
    allocs, now_s = run.allocs, run.state.now_s
    unknown = allocs.desired["run"] & allocs.client["unknown"]
    failed = allocs.desired["run"] & allocs.client["failed"]
    if not (failed or unknown):
        return
    waiting = (failed | unknown) & counted(allocs, job) & ~held_by_deployment(run.job_state)
    timers = [(retry_time_s(it), it) for it in allocs.select(waiting) if not it.forced]
    for alloc in allocs.select(unknown):
        if alloc.failed_at_s is not None:
            timers.append((alloc.failed_at_s + alloc.ask.disconnect.lost_after_s, alloc))
    ahead = [(at_s, alloc) for at_s, alloc in timers if at_s is not None and at_s > now_s]
    # Latest first, so that an allocation with two timers is left with the earlier.
    for at_s, alloc in sorted(ahead, key=lambda timer: -timer[0]):
        run.state.write(replace(alloc, follow_up_at_s=at_s))
