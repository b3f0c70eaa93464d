"""The generator covers the model: a new event or job field fails here until it is drawn."""

from dataclasses import MISSING, fields
from functools import cache
from typing import get_args

import pytest

from allocheck.fuzz.engines.play import unjudged_steps
from allocheck.fuzz.generator.source import RandomSource
from allocheck.spec.model import Disconnect, Group, JobSpec, Port, Reschedule, Task, Update
from allocheck.spec.model import events as ev
from allocheck.target import ALL_FEATURES

# Only job files have these.


@cache
def steps():
    sources = (RandomSource(1, number) for number in range(600))
    return [step for source in sources for step in unjudged_steps(source, ALL_FEATURES)]


def test_every_kind_of_event_is_generated():
    missing = set(get_args(ev.Event)) - {type(step.event) for step in steps()}
    assert not missing, "draw it in the generator's file of events, and give it a row in ACTIONS"


def records_in(job):
    yield job
    for group in job.groups:
        yield from (group, *group.tasks, *group.ports)
        yield from (group.reschedule, group.update, group.disconnect)


@pytest.mark.parametrize("kind", [JobSpec, Group, Task, Port, Reschedule, Update, Disconnect])
def test_every_field_of_a_job_is_drawn_away_from_its_default(kind):
    jobs = {id(job): job for step in steps() for job in step.after.jobs.values()}
    records = [it for job in jobs.values() for it in records_in(job) if isinstance(it, kind)]
    unused = {
        field.name
        for field in fields(kind)
        if field.default is not MISSING
        and all(getattr(record, field.name) == field.default for record in records)
    }
    assert not unused
