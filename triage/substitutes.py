"""Shrinking candidates that do the same in a plainer way.

One fault can be met through many events: an update, a scale and a drain each cause an evaluation.
If the evaluation is all that the fault needs, putting `evaluate` in their place brings every hit
to one scenario, and so to one ID.

A substitute does only a part of what the original did. Anything more could bring in another fault.
"""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, get_args

from allocheck.spec import model
from allocheck.spec.intake import effect
from allocheck.spec.model import Cluster, JobSpec, JobType, NodeSpec, replace
from allocheck.spec.model import events as ev
from allocheck.spec.rollouts.updates import is_destructive
from allocheck.triage.ingredients import ingredients
from allocheck.triage.simplify import folded_into
from allocheck.triage.walk import Scenario, fields_of, job_ids, rewritten, with_allocs_renamed

# The plainest first. Each may stand in only for an event that comes later, or is not listed.
_PLAIN = (
    "evaluate", "stop_alloc", "update_task.kill_timeout_s", "update_task.config", "scale",
    "stop_job", "set_eligible",
)  # fmt: skip
_CAN_MAKE_A_NODE_USEFUL = ev.NodeUp | ev.CancelDrain | ev.SetEligible | ev.SetMeta | ev.UpdateNode
_JOB_TYPES = get_args(JobType)  # the plainest first
_PROPERTIES = ("${node.datacenter}", "${node.unique.name}")  # which every node has
_MOST_CHOICES = 5  # of a field whose earlier values are tried


def plainer_events(events: Scenario, clusters: Sequence[Cluster]) -> Iterator[Scenario]:
    """With one event replaced. `clusters` are those that were recorded around the events."""
    for index in reversed(range(len(events))):
        event, head, tail = events[index], events[:index], events[index + 1 :]
        rank, before = _rank(event), clusters[index]
        parts = [it for it in _parts(event, before, clusters[index + 1]) if _rank(it) < rank]
        parts = sorted(dict.fromkeys(parts), key=_rank)
        yield from ((*head, it, *tail) for it in parts)
        # What an edit sets may matter, though not that it came by that edit.
        if isinstance(event, ev.JobEdit) and (new_head := folded_into(head, event)):
            yield from ((*new_head, it, *tail) for it in parts if isinstance(it, ev.UpdateTask))
        if isinstance(event, ev.RunJob) and (old := before.jobs.get(event.job.id)):
            yield (*head, *_as_edits(old, event.job), *tail)
        elif isinstance(event, ev.DryRun):
            yield (*head, event.change, *tail)
            job = before.jobs.get(ev.job_id_of(event.change))
            if job and isinstance(event.change, ev.JobEdit):
                yield (*head, ev.DryRun(ev.RunJob(ev.edited(job.spec, event.change))), *tail)
        elif isinstance(event, ev.ReportHealth):
            yield (*head, ev.Report(event.allocs, "running"), *tail)
        elif isinstance(event, _CAN_MAKE_A_NODE_USEFUL) and not before.allocs_on(event.node):
            # An empty node that only becomes of use here may as well join here.
            joins = [it for it in head if isinstance(it, ev.AddNode) and it.node.name == event.node]
            if joins:
                yield (*(it for it in head if it is not joins[0]), joins[0], *tail)


def _rank(event: ev.Event) -> int:
    """Its place in `_PLAIN`; after the last, if it is not there."""
    own = ingredients([event]) - {"update_task", "set_eligible.eligible=false"}
    return _PLAIN.index(min(own)) if len(own) == 1 and min(own) in _PLAIN else len(_PLAIN)


def _parts(event: ev.Event, before: Cluster, after: Cluster) -> Iterator[ev.Event]:
    """Plain events that each do a part of what this one did."""
    if isinstance(event, ev.Together):
        return
    yield from map(ev.Evaluate, sorted(effect(before, event).evaluates & before.jobs.keys()))
    live = [it for it in before.allocs.values() if it.live]
    stopped = (it for it in live if after.allocs.get(it.id, it).desired == "stop")
    if (alloc := next(stopped, None)) and not isinstance(event, ev.StopJob):
        yield ev.StopAlloc(alloc.address if alloc.job.per_node else alloc.name)
    if isinstance(event, ev.Drain | ev.NodeDown):
        yield ev.SetEligible(event.node, eligible=False)
    if isinstance(event, ev.JobChange):
        old, new = (it.jobs.get(ev.job_id_of(event)) for it in (before, after))
        if old and new:
            yield from _parts_of_update(old, new, before)


def _parts_of_update(old: JobSpec, new: JobSpec, before: Cluster) -> Iterator[ev.Event]:
    """For each group: an update in place, and the restart, scaling or stop that it underwent."""
    for group in old.groups:
        task, later = group.tasks[0], new.group(group.name)
        update = ev.UpdateTask(old.id, group.name, task.name)
        yield replace(update, kill_timeout_s=task.kill_timeout_s % 9 + 1)
        own = (it for it in before.allocs_of(old.id) if it.group == group.name)
        if later and any(is_destructive(it, later) for it in own):
            yield replace(update, config=f"{task.config or 'v'}2")
        if later is None or later.count != group.count:
            yield ev.Scale(old.id, group.name, later.count if later else 0)
        if not (later and later.count):
            yield ev.StopJob(old.id)


def _as_edits(old: JobSpec, new: JobSpec) -> Iterator[ev.Event]:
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


def plainer_values(events: Scenario, clusters: Sequence[Cluster]) -> Iterator[Scenario]:
    """With one kind of value replaced by a plainer one, wherever it stands."""
    yield from _plainer_job_types(events, len(clusters[-1].nodes))
    yield rewritten(events, model.Reschedule, _unlimited)
    yield rewritten(events, object, _mhz_for_cores)
    for name in _PROPERTIES:
        yield rewritten(events, object, partial(_on_property, name))
    for number in range(1, _MOST_CHOICES - 1):
        yield rewritten(events, object, partial(_earlier_choice, number))


def _plainer_job_types(events: Scenario, nodes: int) -> Iterator[Scenario]:
    """For all jobs, and then for each. A system job preempts by default, and has an allocation
    on each node, so what stands in for it is tried with each of those too."""
    others = (it for it in events if not isinstance(it, ev.SetPreemption))
    preempting = (ev.SetPreemption(_JOB_TYPES), *others)
    for job_id in (None, *job_ids(events)):
        for kind in _JOB_TYPES[:-1]:
            if (plain := _retyped(events, job_id, kind, 1)) != events:
                yield plain
                yield _retyped(preempting, job_id, kind, 1)
                yield _retyped(events, job_id, kind, nodes)


def _retyped(events: Scenario, job_id: str | None, kind: JobType, times: int) -> Scenario:
    """A job that no longer runs on every node has its counts multiplied by `times`. Its
    allocations may then be anywhere, so events name them without a node."""
    unpinned: set[str] = set()

    def of_job(job: JobSpec) -> JobSpec:
        is_plainer = _JOB_TYPES.index(kind) < _JOB_TYPES.index(job.type)
        if (
            job_id not in (None, job.id)
            or not is_plainer
            or (job.type, kind) == ("system", "batch")
        ):
            return job
        plain = replace(job, type=kind)
        if plain.per_node == job.per_node:
            return plain
        unpinned.add(job.id)
        groups = tuple(replace(it, count=it.count * times) for it in job.groups)
        return replace(plain, groups=groups)

    def anywhere(name: str) -> str:
        is_own = any(name.startswith(f"{it}.") for it in unpinned)
        return re.sub(r"\]@.+", "]", name) if is_own else name

    return with_allocs_renamed(rewritten(events, JobSpec, of_job), anywhere)


def _unlimited(policy: model.Reschedule) -> model.Reschedule:
    return replace(policy, attempts=0, unlimited=True) if policy.attempts else policy


def _mhz_for_cores(record: object) -> object:
    if isinstance(record, model.Task) and record.cores:
        return replace(record, cores=0, cpu_mhz=record.cores * NodeSpec.core_mhz)
    return replace(record, core_mhz=NodeSpec.core_mhz) if isinstance(record, NodeSpec) else record


def _on_property(name: str, it: object) -> object:
    """A constraint, affinity or spread on a property that needs no setting up on the nodes."""
    if isinstance(it, model.Spread) or (isinstance(it, model.Constraint) and it.attribute):
        is_plainer = it.attribute in _PROPERTIES[: _PROPERTIES.index(name)]
        if not (is_plainer or it.attribute.startswith("${device.")):
            return replace(it, attribute=name)
    return it


def _earlier_choice(number: int, record: Any) -> Any:
    """With the choice of this number in place of a later one: `prestart` for `poststart`."""
    for name, _, choices in fields_of(record):
        is_later = len(choices) <= _MOST_CHOICES and getattr(record, name) in choices[number + 1 :]
        if is_later and not isinstance(record, JobSpec):
            record = replace(record, **{name: choices[number]})
    return record
