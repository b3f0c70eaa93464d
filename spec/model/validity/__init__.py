"""What a server would refuse to register. You can skip this folder on a first reading.

The scheduler never sees an invalid job or node, so the chapters need not think of them. Ranges of
single fields are in their types (see ranges.py). What is left for here is how fields go together.

>>> from allocheck.spec.reference.examples import job
>>> event_problem(job("logs", type="system", count=2))
'job.groups[0].count: 2 is not between 0 and 1'
"""

import re
from collections.abc import Iterator

from allocheck.spec.model import events as ev
from allocheck.spec.model.jobs import Group, JobSpec, JobType, Task, split_id
from allocheck.spec.model.nodes import NodeSpec
from allocheck.spec.model.ranges import between, out_of_range, unique, within
from allocheck.spec.model.records import replace
from allocheck.spec.model.validity.jobs import group_problems, job_problems, task_problems
from allocheck.spec.model.validity.nodes import node_problems
from allocheck.spec.model.volumes import CsiVolumeSpec

_ALLOC_NAME = re.compile(r".+\..+\[[0-9]+\](@.+|:canary|:regular)?", re.DOTALL)
_MOST_IN_A_BURST = 1000
_QUICK = Group("any", tasks=(Task(kill_timeout_s=1),))  # so that any deadline may suit it
_SMALL = Task(memory_mb=10)  # so that any `memory_max_mb` may suit it


def job_problem(job: JobSpec) -> str | None:
    return next(job_problems(job), None)


def event_problem(event: ev.Event) -> str | None:
    """What is wrong with an event on any cluster."""
    return next(_event_problems(event), None)


def _event_problems(event: ev.Event) -> Iterator[str]:
    """Most kinds of event have only the ranges of their fields to keep, and need no branch here.
    An update is checked as part of a plain job or node."""
    yield from out_of_range(event)
    if isinstance(event, ev.AddNode):
        yield from within("node", node_problems(event.node))
    elif isinstance(event, ev.UpdateNode):
        yield from node_problems(replace(NodeSpec("any"), **ev.new_values(event)))
    elif isinstance(event, ev.RegisterVolume):
        yield from within("volume", _volume_problems(event.volume))
    elif isinstance(event, ev.RunJob):
        yield from within("job", job_problems(event.job))
    elif isinstance(event, ev.UpdateJob):
        yield from job_problems(replace(JobSpec("any", (Group("any"),)), **ev.new_values(event)))
    elif isinstance(event, ev.AddGroup):
        yield from within("group", group_problems(_kind_for(event.group), event.group))
    elif isinstance(event, ev.UpdateGroup):
        group = replace(_QUICK, **ev.new_values(event))
        yield from group_problems(_kind_for(group), group)
    elif isinstance(event, ev.UpdateTask):
        yield from task_problems(replace(_SMALL, **ev.new_values(event)))
    elif isinstance(event, ev.DryRun):
        yield from within("change", _event_problems(event.change))
    elif isinstance(event, ev.AllocEvent):
        yield from _alloc_name_problems(event)
    elif isinstance(event, ev.AddWorkload):
        yield from between("least", [event.least], 0, event.most)
        yield from between("size", [event.size], event.least, event.most)
    elif isinstance(event, ev.Together):
        yield from between("events", [len(event.events)], 1, _MOST_IN_A_BURST)
        for index, each in enumerate(event.events):
            yield from within(f"events[{index}]", _event_problems(each))


def _volume_problems(volume: CsiVolumeSpec) -> Iterator[str]:
    yield from unique("id", split_id(volume.id)[1:])
    yield from unique("plugin", [volume.plugin])
    yield from unique("access_modes", volume.access_modes)
    if not all(volume.topologies):
        yield "topologies: each needs a segment, such as a zone"


def _kind_for(group: Group) -> JobType:
    """The type of job that allows the most of what the group has."""
    return "batch" if group.max_run_duration_s else "service"


def _alloc_name_problems(event: ev.AllocEvent) -> Iterator[str]:
    """Such an event names one allocation in `alloc`, or several in `allocs`."""
    if isinstance(event, ev.ClientEvent):
        field, names = "allocs", event.allocs
    else:
        field, names = "alloc", (event.alloc,)
    if isinstance(event, ev.Report | ev.ReportHealth):
        yield from unique(field, names)
    for name in names:
        if not _ALLOC_NAME.fullmatch(name):
            yield f"{field}: {name!r} is not a name such as web.api[0] or web.api[0]@n1"
