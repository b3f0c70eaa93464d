"""Short ways to write scenarios, and to tamper with their outcome."""

from dataclasses import replace

from allocheck.checks.rules import RULES_BY_ID
from allocheck.checks.rules.base import Exemption
from allocheck.checks.rules.step import Step
from allocheck.spec.model import Constraint, CsiPlugin, CsiVolumeSpec, Reschedule, VolumeAsk
from allocheck.spec.model import events as ev
from allocheck.spec.reference.examples import job, node, play  # noqa: F401
from allocheck.spec.reference.scheduler import step

HOUR = 3600
ALWAYS = Reschedule(unlimited=True)
ONE_A_RACK = (Constraint("${meta.rack}", "distinct_property"),)
PREEMPT = ev.SetPreemption(("service", "batch", "system", "sysbatch"))
CSI_NODE = node(csi_plugins=(CsiPlugin(),))


def csi_volume(volume_id="disk", **fields):
    return ev.RegisterVolume(CsiVolumeSpec(volume_id, **fields))


def csi_ask(mode="single-node-writer", source="disk", **fields):
    return VolumeAsk(source, "csi", access_mode=mode, **fields)


def running(job_id="web"):
    return ev.Report((f"{job_id}.app[0]",), "running")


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
