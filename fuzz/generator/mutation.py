"""Varying a scenario: new events are drawn into it, some are dropped, or another is spliced on.

An event without a subject is a no-op, so any such result is still a scenario.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from allocheck.fuzz.generator import Look, drawn_events
from allocheck.fuzz.generator.features import features_in, swarm
from allocheck.fuzz.generator.jobs import JobDraw
from allocheck.fuzz.generator.nodes import draw_node
from allocheck.fuzz.generator.source import Source
from allocheck.spec.intake import why_no_op
from allocheck.spec.model import Job
from allocheck.spec.model import events as ev
from allocheck.spec.model.validity import event_problem
from allocheck.spec.reference.intake import effective
from allocheck.target import Feature
from allocheck.triage.walk import Scenario, job_ids, with_job_renamed

_MOST_KEPT = 40  # events, so that scenarios do not grow with each generation


@dataclass(frozen=True)
class Mutator:
    parents: tuple[Scenario, ...]
    features: frozenset[Feature] = frozenset()  # on in every variation

    def generate(
        self, source: Source, supported: frozenset[Feature], look: Look
    ) -> Iterator[ev.Event]:
        events = source.pick(self.parents)
        draw = JobDraw(source, swarm(source, supported, features_in(events) | self.features))
        for _ in range(source.pick((1, 2, 0, 3))):
            vary = source.pick((_with_a_job_changed, _with_one_dropped, _with_a_node_redrawn))
            events = vary(draw, events) if events else events
        # What made the scenario worth keeping is most often near its end.
        cut = len(events) - min(source.below(len(events) + 1) for _ in range(2))
        head, tail = events[:cut], events[cut:]
        if len(self.parents) > 1 and source.one_in(4):
            tail = _spliced(source, head, source.pick(self.parents))
        elif source.one_in(3):
            tail = ()
        yield from with_subjects(head, look)
        yield from drawn_events(draw, look, source.pick((1, 2, 4)), self.features)
        yield from with_subjects(tail[: max(0, max(_MOST_KEPT, len(events)) - cut)], look)
        if cut + len(tail) < _MOST_KEPT:
            yield from drawn_events(draw, look, source.pick((2, 4, 8)), self.features)


def with_subjects(events: Iterable[ev.Event], look: Look) -> Iterator[ev.Event]:
    for event in events:
        event = effective(look(), event)
        if not why_no_op(look(), event):
            yield event


def _with_one_dropped(draw: JobDraw, events: Scenario) -> Scenario:
    index = draw.source.below(len(events))
    return events if isinstance(events[index], ev.AddNode) else events[:index] + events[index + 1 :]


def _with_a_node_redrawn(draw: JobDraw, events: Scenario) -> Scenario:
    nodes = [(index, it.node) for index, it in enumerate(events) if isinstance(it, ev.AddNode)]
    if not nodes:
        return events
    index, node = draw.pick(nodes)
    return (*events[:index], ev.AddNode(draw_node(draw, node.name)), *events[index + 1 :])


def _with_a_job_changed(draw: JobDraw, events: Scenario) -> Scenario:
    """It is run with one field otherwise than before."""
    jobs = [(index, it.job) for index, it in enumerate(events) if isinstance(it, ev.RunJob)]
    if not jobs:
        return events
    index, job = draw.pick(jobs)
    edit = draw.edit(Job(**vars(job)), draw.pick(job.groups), new_config="varied")
    changed = ev.RunJob(ev.edited(job, edit)) if isinstance(edit, ev.JobEdit) else edit
    return events if event_problem(changed) else (*events[:index], changed, *events[index + 1 :])


def _spliced(source: Source, head: Scenario, other: Scenario) -> Scenario:
    """The other's later events, which now meet the head's jobs. Or all of it, beside those."""
    if source.one_in(2):
        return other[source.below(len(other) + 1) :]
    taken = set(job_ids(head))
    for job_id in job_ids(other):
        name = job_id
        while name in taken or (name != job_id and name in job_ids(other)):
            name += "x"
        other = with_job_renamed(other, job_id, name)
    return other
