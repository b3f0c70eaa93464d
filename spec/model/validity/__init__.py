"""What a server would refuse to register."""

import re
from collections.abc import Iterator

from allocheck.spec.model import events as ev
from allocheck.spec.model.jobs import Group, JobSpec, Task
from allocheck.spec.model.nodes import NodeSpec
from allocheck.spec.model.records import replace
from allocheck.spec.model.validity.base import (
    MAX_AMOUNT,
    MAX_COUNT,
    MAX_SECONDS,
    between,
    unique,
    within,
)
from allocheck.spec.model.validity.jobs import group_problems, job_problems, task_problems
from allocheck.spec.model.validity.nodes import node_problems

_ALLOC_NAME = re.compile(r".+\..+\[[0-9]+\](@.+|:canary|:regular)?", re.DOTALL)
_MOST_IN_A_BURST = 1000
_QUICK = Group("any", tasks=(Task(kill_timeout_s=1),))  # so that any deadline may suit it


def job_problem(job: JobSpec) -> str | None:
    return next(job_problems(job), None)


def event_problem(event: ev.Event) -> str | None:
    """What is wrong with an event on any cluster."""
    return next(_event_problems(event), None)


def _event_problems(event: ev.Event) -> Iterator[str]:
    match event:
        case ev.AddNode():
            yield from within("node", node_problems(event.node))
        case ev.RunJob():
            yield from within("job", job_problems(event.job))
        case ev.DryRun():
            yield from within("change", _event_problems(event.change))
        case ev.AddGroup():
            yield from within("group", group_problems("service", event.group))
        case ev.Scale():
            yield from between("count", [event.count], 0, MAX_COUNT)
        case ev.UpdateJob():
            yield from job_problems(
                replace(JobSpec("any", (Group("any"),)), **ev.new_values(event))
            )
        case ev.UpdateGroup():
            yield from group_problems("service", replace(_QUICK, **ev.new_values(event)))
        case ev.UpdateTask():
            least = replace(Task(), memory_mb=10)  # so that any `memory_max_mb` may suit it
            yield from task_problems(replace(least, **ev.new_values(event)))
        case ev.UpdateNode():
            yield from node_problems(replace(NodeSpec("any"), **ev.new_values(event)))
        case ev.Drain():
            yield from between("deadline_s", [event.deadline_s or 0], 0, MAX_SECONDS)
        case ev.Together():
            yield from between("events", [len(event.events)], 1, _MOST_IN_A_BURST)
            for index, each in enumerate(event.events):
                yield from within(f"events[{index}]", _event_problems(each))
        case ev.ReportHealth():
            yield from unique("allocs", event.allocs)
        case ev.Report():
            yield from unique("allocs", event.allocs)
            yield from between("ago_s", [event.ago_s], 0, MAX_SECONDS)
        case ev.AddWorkload():
            yield from between("most", [event.most], 0, MAX_AMOUNT)
            yield from between("least", [event.least], 0, event.most)
            yield from between("size", [event.size], event.least, event.most)
        case ev.Request():
            yield from between("amount", [event.amount], 0, MAX_AMOUNT)
            yield from between("factor", [event.factor], 1, MAX_AMOUNT)
            yield from between("forced_minimum", [event.forced_minimum], 0, MAX_AMOUNT)
        case ev.Wait():
            yield from between("seconds", [event.seconds], 0, MAX_SECONDS)
        case _:
            pass
    if isinstance(event, ev.ClientEvent | ev.StopAlloc):
        field, names = (
            ("alloc", (event.alloc,))
            if isinstance(event, ev.StopAlloc)
            else ("allocs", event.allocs)
        )
        for name in names:
            if not _ALLOC_NAME.fullmatch(name):
                yield f"{field}: {name!r} is not a name such as web.api[0] or web.api[0]@n1"
