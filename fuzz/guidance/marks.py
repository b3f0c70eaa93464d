"""What a scenario reached, as numbers: blocks of code are positive, and model states negative."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from allocheck.checks.judge import Run
from allocheck.spec.model import Alloc, Cluster
from allocheck.spec.model.events import Event
from allocheck.triage.walk import Scenario

Signal = Literal["code", "model"]


@dataclass(frozen=True)
class Entry:
    """A scenario that broke no rule, with its marks."""

    events: Scenario
    marks: frozenset[int]


@dataclass(frozen=True)
class Guide:
    """Tells a worker which of its scenarios the corpus would want."""

    signals: tuple[Signal, ...]
    known: frozenset[int] = frozenset()
    changed: frozenset[int] = frozenset()  # the blocks of `--changed`

    def entry(self, run: Run, blocks: frozenset[int]) -> Entry:
        """A run counts up to its first violation, so that the corpus does not fill with ways to a
        fault that is already found. Its blocks cannot be cut there, so they are left out."""
        end = min((it.step for it in run.violations), default=len(run.events))
        steps = [index for index in range(end) if index not in run.no_ops]
        blocks = frozenset() if run.violations else blocks
        marks = set(blocks if "code" in self.signals else blocks & self.changed)
        if "model" in self.signals:
            # Each state is new once more in a scenario that reaches the change.
            salts = (0, 1) if blocks & self.changed else (0,)
            states = {
                it for n in steps for it in model_states(run.events[n], *run.clusters[n : n + 2])
            }
            marks.update(-1 - zlib.crc32(it.encode(), salt) for it in states for salt in salts)
        return Entry(tuple(run.events[index] for index in steps), frozenset(marks))


def model_states(event: Event, before: Cluster, after: Cluster) -> Iterator[str]:
    """For each job that a step changed: the kind of event, how the job stands, and each kind of
    change among its allocations. Names and numbers are left out, so that the states run out."""
    changes: dict[str, set[str]] = {job_id: set() for job_id in before.blocked ^ after.blocked}
    for alloc in after.allocs.values():
        if (old := before.allocs.get(alloc.id)) != alloc:
            was = _abstract(before, old) if old else "new"
            changes.setdefault(alloc.job.id, set()).add(f"{was} > {_abstract(after, alloc)}")
    for job_id, own in changes.items():
        job, deployment = after.jobs.get(job_id), after.deployment_of(job_id)
        standing = job and job.type, job_id in after.blocked, deployment and deployment.status
        yield from (f"{type(event).__name__} {standing} {change}" for change in own or [""])


def _abstract(cluster: Cluster, alloc: Alloc) -> str:
    job = cluster.jobs.get(alloc.job.id)
    is_outdated = job is None or job.version != alloc.job.version
    origin = bool(alloc.previous), bool(alloc.attempts), bool(alloc.victims)
    return f"{alloc.desired} {alloc.client} {alloc.canary} {alloc.migration} {is_outdated} {origin}"
