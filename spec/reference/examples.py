"""Shorthand for the examples of this book.

The book's first page, `spec/__init__.py`, says what each does.

>>> print(listing(play(node("n1"), job("web", count=2))))
web.app[0]@n1 run pending
web.app[1]@n1 run pending
"""

from dataclasses import fields
from typing import Any

from allocheck.spec.model import Cluster, Group, JobSpec, NodeSpec, Task
from allocheck.spec.model import events as ev
from allocheck.spec.reference.scheduler import play

__all__ = ["ev", "job", "listing", "node", "play"]


def node(name: str = "n1", **settings: Any) -> ev.AddNode:
    return ev.AddNode(NodeSpec(name, **settings))


def job(job_id: str = "web", **settings: Any) -> ev.RunJob:
    """One group `app` of one task. Each setting goes to the outermost level that has it."""

    def take(kind: Any) -> dict[str, Any]:
        return {it.name: settings.pop(it.name) for it in fields(kind) if it.name in settings}

    of_job, of_group = take(JobSpec), take(Group)
    of_group.setdefault("tasks", (Task(**settings),))
    of_job.setdefault("groups", (Group("app", **of_group),))
    return ev.RunJob(JobSpec(job_id, **of_job))


def listing(cluster: Cluster) -> str:
    return "\n".join(f"{it.address} {it.desired} {it.client}" for it in cluster.allocs.values())
