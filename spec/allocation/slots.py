"""Slots."""

from dataclasses import dataclass

from allocheck.spec.model import Alloc, Deployment, Group, Job


@dataclass(frozen=True)
class Slot:
    """An allocation that should exist."""

    group: Group
    index: int
    previous: Alloc | None = None
    rescheduled: bool = False
    node: str | None = None  # set for system and sysbatch jobs, which have no choice
    canary: bool = False
    older: Job | None = None  # the version to run, where canaries hold the newest back


def fills_slot(alloc: Alloc, job: Job) -> bool:
    """Whether it is one of the group's `count`, or of its canaries. A failed one is, until it is
    replaced."""
    if alloc.migration == "retire":
        return alloc.job.version == job.version
    if alloc.desired != "run" or alloc.client == "lost" or alloc.superseded:
        return False
    if job.type == "batch":  # any new version runs finished work again
        return alloc.holds or alloc.job.version == job.version
    return alloc.client != "complete"


def is_held(alloc: Alloc, deployment: Deployment | None) -> bool:
    """A deployment lets a member be rescheduled only while it is active, for being unhealthy."""
    if deployment is None or alloc.deployment != deployment.id:
        return False
    return not (deployment.active and alloc.healthy is False and alloc.group in deployment.groups)


def is_stale_canary(alloc: Alloc, deployment: Deployment | None) -> bool:
    return alloc.canary and not (
        deployment and deployment.active and alloc.deployment == deployment.id
    )
