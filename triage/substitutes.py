"""Plainer ways to do the same, so that one cause comes to one scenario however it was met.

A substitute does only a part of what the original did: an evaluation for the update that caused
one, a full node for the taken port that blocked a job. Trying anything else would invite another
fault.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Any, get_args

from allocheck.spec.intake import effect
from allocheck.spec.model import (
    Cluster,
    Constraint,
    Job,
    JobSpec,
    JobType,
    NodeSpec,
    Reschedule,
    Spread,
    Task,
    replace,
)
from allocheck.spec.model import events as ev
from allocheck.spec.rollouts.updates import is_destructive
from allocheck.triage.ingredients import Scenario, fields_of, ingredients, job_ids
from allocheck.triage.renaming import rewritten, with_allocs_renamed
from allocheck.triage.simplify import merged

# The plainest first. Each may stand in only for an event that comes later, or is not listed.
_PLAIN = (
    "evaluate", "stop_alloc", "update_task.kill_timeout_s", "update_task.config", "scale",
    "stop_job", "set_eligible",
)  # fmt: skip
_PROPERTIES = ("${node.datacenter}", "${node.unique.name}")  # which every node has
_MOST_CHOICES = 5  # of a field whose earlier values are tried


def plainer_events(events: Scenario, clusters: Sequence[Cluster]) -> Iterator[Scenario]:
    """`clusters` are those that were recorded around the events."""
    for index in reversed(range(len(events))):
        event, head, tail = events[index], events[:index], events[index + 1 :]
        rank, before = _rank(event), clusters[index]
        parts = [it for it in _parts(event, before, clusters[index + 1]) if _rank(it) < rank]
        parts = sorted(dict.fromkeys(parts), key=_rank)
        yield from ((*head, it, *tail) for it in parts)
        # What an edit sets may matter, though not that it came by that edit.
        for earlier in reversed(range(index)) if isinstance(event, ev.JobEdit) else ():
            if first := merged(events[earlier], event):
                opening = (*head[:earlier], first, *head[earlier + 1 :])
                yield from ((*opening, it, *tail) for it in parts if isinstance(it, ev.UpdateTask))
                break
        if isinstance(event, ev.RunJob) and (old := before.jobs.get(event.job.id)):
            yield (*head, *_edits(old, event.job), *tail)
        elif isinstance(event, ev.DryRun):
            yield (*head, event.change, *tail)
            job = before.jobs.get(ev.job_id_of(event.change))
            if job and isinstance(event.change, ev.JobEdit):
                yield (*head, ev.DryRun(ev.RunJob(ev.edited(job.spec, event.change))), *tail)
        elif isinstance(event, ev.ReportHealth):
            yield (*head, ev.Report(event.allocs, "running"), *tail)
        elif isinstance(
            event, ev.NodeUp | ev.CancelDrain | ev.SetEligible | ev.SetMeta | ev.UpdateNode
        ):
            yield from _joining_late(head, event.node, before, tail)


def _rank(event: ev.Event) -> int:
    own = ingredients([event]) - {"update_task", "set_eligible.eligible=false"}
    return _PLAIN.index(min(own)) if len(own) == 1 and min(own) in _PLAIN else len(_PLAIN)


def _parts(event: ev.Event, before: Cluster, after: Cluster) -> Iterator[ev.Event]:
    if isinstance(event, ev.Together):
        return
    yield from (
        ev.Evaluate(it) for it in sorted(effect(before, event).evaluates & before.jobs.keys())
    )
    live = [it for it in before.allocs.values() if it.live]
    stopped = (it for it in live if after.allocs.get(it.id, it).desired == "stop")
    if (alloc := next(stopped, None)) and not isinstance(event, ev.StopJob):
        yield ev.StopAlloc(alloc.address if alloc.job.per_node else alloc.name)
    if isinstance(event, ev.Drain | ev.NodeDown):
        yield ev.SetEligible(event.node, eligible=False)
    if not isinstance(event, ev.JobChange):
        return
    old, new = (it.jobs.get(ev.job_id_of(event)) for it in (before, after))
    for group in old.groups if old and new else ():
        assert old and new
        task, later = group.tasks[0], new.group(group.name)
        yield ev.UpdateTask(
            old.id, group.name, task.name, kill_timeout_s=task.kill_timeout_s % 9 + 1
        )
        own = (it for it in before.allocs_of(old.id) if it.group == group.name)
        if later and any(is_destructive(it, later) for it in own):
            yield ev.UpdateTask(old.id, group.name, task.name, config=f"{task.config or 'v'}2")
        if later is None or later.count != group.count:
            yield ev.Scale(old.id, group.name, later.count if later else 0)
        if not (later and later.count):
            yield ev.StopJob(old.id)


def _edits(old: Job, new: JobSpec) -> Iterator[ev.Event]:
    """A job that is submitted again, as edits of one field each."""

    def changed(edit: Any, was: Any, now: Any) -> Iterator[Any]:
        for name, default, _ in fields_of(edit):
            if default is None and getattr(was, name) != getattr(now, name):
                yield replace(edit, **{name: getattr(now, name)})

    yield from changed(ev.UpdateJob(old.id), old, new)
    for group in new.groups:
        if (was := old.group(group.name)) is None:
            yield ev.AddGroup(old.id, group)
            continue
        yield from changed(ev.UpdateGroup(old.id, group.name), was, group)
        for task, later in zip(was.tasks, group.tasks, strict=False):
            yield from changed(ev.UpdateTask(old.id, group.name, task.name), task, later)
    yield from (ev.RemoveGroup(old.id, it.name) for it in old.groups if not new.group(it.name))


def _joining_late(head: Scenario, node: str, before: Cluster, tail: Scenario) -> Iterator[Scenario]:
    """For a node that only becomes of use, one that joins just then."""
    joins = [it for it in head if isinstance(it, ev.AddNode) and it.node.name == node]
    if joins and not before.allocs_on(node):
        yield (*(it for it in head if it is not joins[0]), joins[0], *tail)


def plainer_values(events: Scenario, clusters: Sequence[Cluster]) -> Iterator[Scenario]:
    yield from _plainer_types(events, len(clusters[-1].nodes))
    yield rewritten(events, _unlimited)
    yield rewritten(events, _mhz_for_cores)
    for name in _PROPERTIES:
        yield rewritten(events, lambda record, name=name: _on_property(record, name))  # type: ignore[misc]
    for number in range(1, _MOST_CHOICES - 1):
        yield rewritten(events, lambda record, n=number: _earlier_choice(record, n))  # type: ignore[misc]


def _plainer_types(events: Scenario, nodes: int) -> Iterator[Scenario]:
    """A system job preempts by default, and has an allocation for each node."""
    types = get_args(JobType)
    everywhere = ev.SetPreemption(types)
    preempting = (everywhere, *(it for it in events if not isinstance(it, ev.SetPreemption)))
    for job_id in (None, *job_ids(events)):
        for kind in types[:-1]:
            if (plain := _retyped(events, job_id, kind, 1)) != events:
                yield plain
                yield _retyped(preempting, job_id, kind, 1)
                yield _retyped(events, job_id, kind, nodes)


def _retyped(events: Scenario, job_id: str | None, kind: JobType, nodes: int) -> Scenario:
    order, retyped = get_args(JobType), set[str]()

    def of_job(job: Any) -> Any:
        if not isinstance(job, JobSpec) or job_id not in (None, job.id):
            return job
        if order.index(job.type) <= order.index(kind) or (job.type, kind) == ("system", "batch"):
            return job
        plain = replace(job, type=kind)
        if plain.per_node == job.per_node:
            return plain
        retyped.add(job.id)
        return replace(
            plain, groups=tuple(replace(it, count=it.count * nodes) for it in job.groups)
        )

    def anywhere(name: str) -> str:
        is_own = any(name.startswith(f"{it}.") for it in retyped)
        return re.sub(r"\]@.+", "]", name) if is_own else name

    plainer = rewritten(events, of_job)
    return tuple(rewritten(plainer, lambda record: with_allocs_renamed(record, anywhere)))


def _unlimited(record: Any) -> Any:
    is_limited = isinstance(record, Reschedule) and record.attempts
    return replace(record, attempts=0, unlimited=True) if is_limited else record


def _mhz_for_cores(record: Any) -> Any:
    if isinstance(record, Task) and record.cores:
        return replace(record, cores=0, cpu_mhz=record.cores * NodeSpec.core_mhz)
    if isinstance(record, NodeSpec):
        return replace(record, core_mhz=NodeSpec.core_mhz)
    return record


def _on_property(record: Any, name: str) -> Any:
    if isinstance(record, Spread) or (isinstance(record, Constraint) and record.attribute):
        is_plainer = record.attribute in _PROPERTIES[: _PROPERTIES.index(name)]
        if not (is_plainer or record.attribute.startswith("${device.")):
            return replace(record, attribute=name)
    return record


def _earlier_choice(record: Any, number: int) -> Any:
    """With the choice of this number in place of a later one: `prestart` for `poststart`."""
    for name, _, choices in fields_of(record):
        is_later = len(choices) <= _MOST_CHOICES and getattr(record, name) in choices[number + 1 :]
        if is_later and not isinstance(record, JobSpec):
            record = replace(record, **{name: choices[number]})
    return record
