"""The service and batch reconciler: what to stop, update and place so that a job has its counts.

It works on whole sets of rows of the job's `AllocTable`. It begins with the allocations that count
toward the job, and takes away in turn the lost, the unwanted and the surplus. Of the rest, those
that migrate or are due for a reschedule need replacements, and those of another version are
outdated. Stops are made at once. Placements and updates are handed back, since a deployment may
hold them up.
"""

from collections.abc import Iterator
from itertools import count, filterfalse, islice
from typing import NamedTuple

from allocheck.impl.alloc_table import AllocTable, Rows
from allocheck.impl.backoff import retry_time_s
from allocheck.impl.evaluation import Evaluation, stops_itself
from allocheck.impl.state import JobState, State
from allocheck.impl.task_group import TaskGroup, restart_fields
from allocheck.spec.model import Alloc, Job


class Placement(NamedTuple):
    """An allocation that should exist."""

    name_index: int  # the 2 of `web.api[2]`
    previous: Alloc | None = None  # the one that it replaces
    rescheduled: bool = False  # whether it uses up an attempt
    canary: bool = False
    older: TaskGroup | None = None  # the version to run, where canaries hold the newest back


class GroupChanges(NamedTuple):
    ask: TaskGroup
    outdated: list[Alloc]
    placements: list[Placement]


def reconcile(run: Evaluation, job: Job) -> list[GroupChanges]:
    allocs = run.allocs
    members, lost = counted(allocs, job), run.lost()
    dropped = unwanted(run.job_state, members)
    run.lose(lost)
    run.stop_all(dropped)
    changes = []
    for name, ask in run.job_state.groups.items():
        ours = members & allocs.group[name]
        changes.append(_reconcile_group(run, ask, ours & ~lost & ~dropped, ours & lost))
    return changes


def counted(allocs: AllocTable, job: Job) -> Rows:
    """The allocations that count toward their group, or toward its canaries.

    A service's failure counts until it is replaced. Batch work that has ended, or that a drain has
    retired, counts until the job has a new version. What is lost counts while it has a timer.
    """
    current, retired = allocs.version[job.version], allocs.migration["retire"]
    ended = current if job.type == "batch" else allocs.client["failed"] & allocs.collected[False]
    wanted = allocs.desired["run"] & allocs.superseded[False] & ~retired
    lost = allocs.select(allocs.client["lost"] & allocs.canary[False] & ~retired)
    awaited = allocs.rows_of(it for it in lost if it.follow_up_at_s is not None) if lost else 0
    return (wanted & (allocs.holding | ended)) | (retired & current) | awaited


def unwanted(job_state: JobState, members: Rows) -> Rows:
    """Those of groups that are removed or scaled to 0, the canaries of a deployment that is over,
    and retired work of an earlier version."""
    allocs, deployment = job_state.allocs, job_state.current_deployment
    scheduled = allocs.in_groups([name for name, it in job_state.groups.items() if it.group.count])
    in_trial = allocs.deployment[deployment.id if deployment and deployment.active else None]
    return (
        ((allocs.holding | members) & ~scheduled)
        | (allocs.canary[True] & ~in_trial)
        | (allocs.holding & allocs.migration["retire"] & ~members)
    )


def held_by_deployment(job_state: JobState) -> Rows:
    """Those that may not be rescheduled. A deployment lets only its unhealthy members go, and none
    once it has failed."""
    allocs, deployment = job_state.allocs, job_state.current_deployment
    if deployment is None:
        return 0
    released = allocs.healthy[False] & allocs.in_groups(deployment.groups)
    return allocs.deployment[deployment.id] & ~(released if deployment.active else 0)


def _reconcile_group(run: Evaluation, ask: TaskGroup, members: Rows, lost: Rows) -> GroupChanges:
    allocs, wanted = run.allocs, ask.group.count
    regular, unknown = allocs.canary[False], allocs.client["unknown"]
    # Canaries come on top of the count, and an unknown allocation cannot be told to stop.
    stoppable = members & regular & ~unknown
    spare = wanted - stoppable.bit_count()
    if spare < 0:
        surplus = allocs.rows_of(islice(_most_expendable_first(allocs, stoppable), -spare))
        run.stop_all(surplus)
        members, spare = members & ~surplus, 0

    staying = members & allocs.desired["run"]
    leaving = staying & allocs.holding & ~unknown & ~allocs.migration["none"]
    staying &= ~leaving
    due = _due(run, staying)
    if silent := due & unknown & regular:  # the count may have been lowered since they fell silent
        due &= ~allocs.rows_of(allocs.by_name(silent)[spare:])
    placements = [
        Placement(alloc.index, alloc, alloc.client in ("failed", "unknown"), alloc.canary)
        for alloc in allocs.by_name(due | migrating(run, leaving & regular))
    ]
    run.stop_all(leaving)  # whether or not their replacements fit

    outdated = [
        alloc
        for alloc in allocs.select(staying & ~due & ~unknown & ~allocs.version[ask.job.version])
        if alloc.holds or restart_fields(alloc.ask) != ask.restart_fields
    ]
    # Even when they are lost, these leave no gap.
    retired = allocs.migration["retire"] | allocs.rows_of(filter(stops_itself, allocs.select(lost)))
    present = regular & (members | (lost & retired))
    placements += _missing(allocs, wanted, present, regular & lost & ~retired)
    return GroupChanges(ask, outdated, placements)


def _most_expendable_first(allocs: AllocTable, rows: Rows) -> Iterator[Alloc]:
    """Each reason splits every tier in two. Within a tier the highest name goes first."""
    tiers = [rows]
    for reason in reasons_to_stop(allocs, rows):
        tiers = [part for tier in tiers for part in (tier & reason, tier & ~reason) if part]
    for tier in tiers:
        yield from reversed(allocs.by_name(tier))


def reasons_to_stop(allocs: AllocTable, rows: Rows) -> list[Rows]:
    """The weightiest first: it has failed; it has a newer namesake; it is leaving anyway."""
    oldest_first = sorted(allocs.select(rows), key=lambda alloc: alloc.job.version)
    newest = allocs.rows_of({alloc.index: alloc for alloc in oldest_first}.values())
    return [allocs.client["failed"] | allocs.client["lost"], ~newest, ~allocs.migration["none"]]


def migrating(run: Evaluation, leaving: Rows) -> Rows:
    """Of those that a drain or an operator stops, the ones that get a replacement."""
    return leaving & run.allocs.migration["replace"]


def _due(run: Evaluation, rows: Rows) -> Rows:
    """Those that are to be rescheduled now."""
    allocs = run.allocs
    rows &= allocs.client["failed"] | allocs.client["unknown"]
    if not rows:
        return 0
    waiting = allocs.select(rows & ~held_by_deployment(run.job_state))
    return allocs.rows_of(alloc for alloc in waiting if _has_waited(run.state, alloc))


def _has_waited(state: State, alloc: Alloc) -> bool:
    if alloc.failed_at_s is None:
        return False
    if alloc.client == "unknown" and not state.release.disconnect_awaits_delay:
        return alloc.ask.disconnect.replace
    retry_s = retry_time_s(alloc)
    return alloc.forced or (retry_s is not None and retry_s <= state.now_s)


def _missing(allocs: AllocTable, wanted: int, present: Rows, lost: Rows) -> list[Placement]:
    """What brings a group up to its count. Lost allocations pass on their names first."""
    missing = wanted - present.bit_count()
    if missing <= 0:
        return []
    heirs = [Placement(alloc.index, alloc) for alloc in allocs.by_name(lost)[:missing]]
    taken = {alloc.index for alloc in allocs.select(present | lost)}
    return heirs + [Placement(index) for index in new_names(taken, missing - len(heirs))]


def new_names(taken: set[int], how_many: int) -> list[int]:
    return list(islice(filterfalse(taken.__contains__, count()), how_many))
