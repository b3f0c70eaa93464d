"""A field that triage and the reports have never heard of is shrunk, named and put into words."""

from dataclasses import dataclass

import pytest

from allocheck.reports.triggers import trigger_in_words
from allocheck.reports.words import describe
from allocheck.spec import model
from allocheck.spec.model import events as ev
from allocheck.triage.ingredients import BASICS, ingredients, without
from allocheck.triage.simplify import plainer
from allocheck.triage.walk import all_records, rewritten, with_job_renamed
from tests.builders import burst, job, node


@dataclass(frozen=True)
class Task(model.Task):
    shutdown_delay_s: int = 0


@dataclass(frozen=True)
class Port(model.Port):
    mapped_to: int = 0


def running(**fields):
    return (node(), ev.RunJob(model.JobSpec("web", (model.Group("app", **fields),))))


@pytest.mark.parametrize(
    ("events", "plain", "ingredient", "needs", "phrase"),
    [
        (
            running(tasks=(Task(shutdown_delay_s=7),)),
            running(tasks=(Task(),)),
            "task.shutdown_delay_s",
            "a task with shutdown delay",
            "shutdown delay 7 s",
        ),
        (
            running(ports=(Port("http", mapped_to=80),)),
            running(ports=(Port("http"),)),
            "port.mapped_to",
            "a port with mapped to",
            "http=dynamic, mapped to 80",
        ),
    ],
)
def test_a_new_field_needs_no_edit(events, plain, ingredient, needs, phrase):
    assert ingredients(events) - ingredients(plain) - BASICS == {ingredient}
    assert without(events, ingredient) == plain
    assert plain in plainer(events)
    assert trigger_in_words([ingredient]) == needs
    assert describe(events[-1]).endswith(phrase)


def test_a_rewrite_reaches_into_bursts_and_dry_runs():
    events = (burst(node(), job()), ev.DryRun(job("db")))
    larger = rewritten(events, model.Task, lambda it: model.replace(it, memory_mb=7))
    assert [it.memory_mb for it in all_records(larger) if isinstance(it, model.Task)] == [7, 7]


def test_a_job_is_renamed_wherever_it_is_named():
    def scenario(name):
        allocs = (f"{name}.app[0]", "web2.app[0]")
        return (job(name), ev.Evaluate(name), ev.StopAlloc(allocs[0]), ev.ConfirmStop(allocs))

    assert with_job_renamed(scenario("web"), "web", "api") == scenario("api")
