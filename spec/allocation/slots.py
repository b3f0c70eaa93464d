"""Slots: the places that a group's `count` asks to have filled.

A group of count 3 has the slots `[0]`, `[1]` and `[2]`. Whether a slot is filled is not the same as
whether something runs in it. A failed allocation keeps its slot until it is rescheduled: if it did
not, it would be replaced at once, and the reschedule policy would mean nothing. A completed
allocation keeps its slot in a batch job, so that finished work does not run again; but only for its
own version. Any new version of a batch job, even a change of count or priority, runs it all again.
In a service a completed allocation keeps nothing, since a service should never end.

>>> from allocheck.spec.reference.examples import ev, job, node, play
>>> def fills(kind, status):
...     cluster = play(node(), job("web", type=kind), ev.Report(("web.app[0]",), status))
...     return [fills_slot(alloc, cluster.jobs["web"]) for alloc in cluster.allocs.values()]
>>> fills("service", "failed"), fills("service", "complete"), fills("batch", "complete")
([True], [False], [True])

The code also has cases from later chapters: allocations that are unknown, superseded or lost (see
rescheduling/disconnects.py), retired (rescheduling/drains.py), canaries (rollouts/pacing.py), or
collected (history/garbage.py).
"""

from dataclasses import dataclass

from allocheck.spec.model import Alloc, Deployment, Group, Job


@dataclass(frozen=True)
class Slot:
    """An allocation that the reconciler wants placed."""

    group: Group
    index: int
    previous: Alloc | None = None  # what it replaces
    rescheduled: bool = False  # whether that spends an attempt of the reschedule policy
    node: str | None = None  # set for system and sysbatch jobs, which have no choice
    canary: bool = False
    older: Job | None = None  # the version to run, where canaries hold the newest back


def fills_slot(alloc: Alloc, job: Job) -> bool:
    """Whether it is one of the group's `count`, or of its canaries. A failed one is, until it is
    replaced."""
    if alloc.migration == "retire":
        return alloc.job.version == job.version
    if alloc.client == "lost" and alloc.ask.disconnect.stop_on_client_after_s:
        return alloc.follow_up_at_s is not None and not alloc.canary
    if alloc.collected and job.type != "batch":
        return False
    if alloc.desired != "run" or alloc.client == "lost" or alloc.superseded:
        return False
    if job.type == "batch":  # any new version runs finished work again
        return alloc.holds or alloc.job.version == job.version
    return alloc.client != "complete"


def is_held(alloc: Alloc, deployment: Deployment | None) -> bool:
    """Whether its deployment keeps it from being rescheduled. A deployment lets a member be
    rescheduled only while it is active, and only for being unhealthy.
    """
    if deployment is None or alloc.deployment != deployment.id:
        return False
    return not (deployment.active and alloc.healthy is False and alloc.group in deployment.groups)


def is_stale_canary(alloc: Alloc, deployment: Deployment | None) -> bool:
    """Whether it is a canary that can no longer be promoted, since its deployment has ended."""
    return alloc.canary and not (
        deployment and deployment.active and alloc.deployment == deployment.id
    )
