"""The service and batch reconciler: from a job and its allocations to what should change."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from allocheck.spec.cluster import Alloc
from allocheck.spec.jobs import Group, Job
from allocheck.spec.nodes import Node
from allocheck.spec.rescheduling import is_due
from allocheck.spec.updates import is_destructive


@dataclass(frozen=True)
class Slot:
    """An allocation that should exist."""

    group: Group
    index: int
    previous: Alloc | None = None
    rescheduled: bool = False
    node: str | None = None  # set for system and sysbatch jobs, which have no choice


@dataclass(frozen=True)
class Outcome:
    """Each allocation is in exactly one of the last four."""

    place: list[Slot] = field(default_factory=list)
    update: list[Alloc] = field(default_factory=list)
    stop: list[Alloc] = field(default_factory=list)
    lost: list[Alloc] = field(default_factory=list)
    ignore: list[Alloc] = field(default_factory=list)


def fills_slot(alloc: Alloc, job: Job) -> bool:
    """Whether it is one of the group's `count`. A failed one is, until it is replaced."""
    if alloc.desired != "run" or alloc.client == "lost":
        return False
    if job.type == "batch":  # any new version runs finished work again
        return alloc.holds or alloc.job.version == job.version
    return alloc.client != "complete"


def reconcile(
    job: Job | None, nodes: Mapping[str, Node], allocs: Sequence[Alloc], now_s: int
) -> Outcome:
    """`job` is None once it is purged."""
    outcome = Outcome()
    filling: dict[str, list[Alloc]] = {}
    for alloc in sorted(allocs, key=lambda alloc: alloc.index):
        if alloc.holds and nodes[alloc.node].status == "down":
            outcome.lost.append(alloc)
        elif job is None or job.stopped:
            (outcome.stop if alloc.live else outcome.ignore).append(alloc)
        elif fills_slot(alloc, job):
            filling.setdefault(alloc.group, []).append(alloc)
        else:
            outcome.ignore.append(alloc)
    if job is not None and not job.stopped:
        for group in job.groups:
            _reconcile_group(job, group, filling.pop(group.name, []), now_s, outcome)
    for of_removed_group in filling.values():
        outcome.stop.extend(of_removed_group)
    return outcome


def _reconcile_group(
    job: Job, group: Group, filling: list[Alloc], now_s: int, outcome: Outcome
) -> None:
    # A surplus costs the failed ones first, then the highest indexes.
    ranked = sorted(filling, key=lambda alloc: alloc.client == "failed")
    kept = sorted(ranked[: group.count], key=lambda alloc: alloc.index)
    outcome.stop.extend(ranked[group.count :])
    for alloc in kept:
        if is_due(alloc, now_s):
            outcome.place.append(Slot(group, alloc.index, alloc, rescheduled=True))
            outcome.ignore.append(alloc)  # it is stopped only if its replacement is placed
        elif alloc.job.version != job.version and (alloc.live or is_destructive(alloc, group)):
            outcome.update.append(alloc)
        else:
            outcome.ignore.append(alloc)

    # A lost allocation passes its name on at once, outside the reschedule policy.
    lost = [alloc for alloc in outcome.lost if alloc.live and alloc.group == group.name]
    lost = lost[: group.count - len(kept)]
    outcome.place.extend(Slot(group, alloc.index, alloc) for alloc in lost)
    used = {alloc.index for alloc in (*kept, *lost)}
    free = [index for index in range(group.count) if index not in used]
    outcome.place.extend(Slot(group, index) for index in free[: group.count - len(kept + lost)])
