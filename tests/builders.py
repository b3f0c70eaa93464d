"""Short ways to write scenarios, and to tamper with their outcome."""

from dataclasses import fields, replace

from allocheck.checks.rules import RULES_BY_ID
from allocheck.checks.rules.base import Exemption
from allocheck.checks.rules.step import Step
from allocheck.spec.model import Cluster, Constraint, Group, JobSpec, NodeSpec, Reschedule, Task
from allocheck.spec.model import events as ev
from allocheck.spec.reference.scheduler import step

HOUR = 3600
ALWAYS = Reschedule(unlimited=True)
ONE_A_RACK = (Constraint("${meta.rack}", "distinct_property"),)
PREEMPT = ev.SetPreemption(("service", "batch", "system", "sysbatch"))


def node(name="n1", **settings):
    return ev.AddNode(NodeSpec(name, **settings))


def job(job_id="web", **settings):
    """One group `app` of one task. Each setting goes to the outermost level that has it."""

    def take(kind):
        names = [field.name for field in fields(kind) if field.name in settings]
        return {name: settings.pop(name) for name in names}

    of_job, of_group, of_task = take(JobSpec), take(Group), take(Task)
    assert not settings, settings
    group = Group("app", **{"tasks": (Task(**of_task),), **of_group})
    return ev.RunJob(JobSpec(job_id, **{"groups": (group,), **of_job}))


def fail(*names, ago_s=2 * HOUR):
    return ev.Report(names or ("web.app[0]",), "failed", ago_s)


def touch(job_id="web"):
    """An update that changes nothing that matters."""
    return ev.UpdateTask(job_id, "app", kill_timeout_s=9)


def release(job_id="web", config="v2"):
    """An update that replaces allocations."""
    return ev.UpdateTask(job_id, "app", config=config)


def verdict(*indexes, healthy=True, kind=""):
    return ev.ReportHealth(tuple(f"web.app[{index}]{kind}" for index in indexes), healthy)


def play(*events, start=None):
    cluster = start or Cluster()
    for event in events:
        cluster = step(cluster, event)
    return cluster


def last_step(*events):
    before = play(*events[:-1])
    return Step(before, events[-1], step(before, events[-1]))


def live(cluster):
    return sorted(alloc.address for alloc in cluster.allocs.values() if alloc.live)


def newest(cluster):
    return list(cluster.allocs.values())[-1]


def oldest(cluster):
    return next(iter(cluster.allocs.values()))


def having(cluster, alloc, **changes):
    changed = replace(alloc, **changes)
    return replace(cluster, allocs={**cluster.allocs, changed.id: changed})


def without(cluster, alloc):
    return replace(cluster, allocs={k: v for k, v in cluster.allocs.items() if k != alloc.id})


def verdicts(rule_id, step):
    """What one rule says of a step: "breach" for each breach, and each exemption's name."""
    rule = RULES_BY_ID[rule_id]
    said = list(rule.check(step))
    assert all(it in rule.exemptions for it in said if isinstance(it, Exemption)), "not declared"
    return [it.name if isinstance(it, Exemption) else "breach" for it in said]


def burst(*events):
    return ev.Together(events)


def unanswered(*events):
    """The last event is recorded, and nothing is scheduled."""
    step = last_step(*events)
    return replace(step, after=step.sent)


def altered(step, pick=oldest, **changes):
    return replace(step, after=having(step.after, pick(step.after), **changes))


def stopping(step, pick=oldest, **changes):
    return altered(step, pick, **{"desired": "stop", "stopped_in": step.after.commits, **changes})
