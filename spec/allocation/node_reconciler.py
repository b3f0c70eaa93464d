"""The reconciler of system and sysbatch jobs: `count` allocations of each group on every node.

These jobs are for what every machine needs, such as a log shipper. There is no choice of node and
no scoring, and nothing moves: what is lost with its node is not placed elsewhere. A node that joins
gets its allocation of a system job at once:

>>> from allocheck.spec.reference.examples import job, listing, node, play
>>> print(listing(play(node("n1"), job("logs", type="system"), node("n2"))))
logs.app[0]@n1 run pending
logs.app[0]@n2 run pending

A sysbatch job is not evaluated when a node joins, unless it is blocked. It runs on the new node
whenever it is next evaluated.

These jobs have no reschedule policy. A system allocation that fails is placed again whenever its
job is next evaluated, but its failure does not cause an evaluation. Sysbatch work that has ended on
a node, in whatever way, runs there again only after a destructive update.
"""

from collections.abc import Mapping, Sequence
from typing import Literal

from allocheck.spec.allocation.feasibility import covers
from allocheck.spec.allocation.reconciler import Outcome
from allocheck.spec.allocation.slots import Slot
from allocheck.spec.model import Alloc, Job, Node
from allocheck.spec.model.releases import Release
from allocheck.spec.rescheduling.disconnects import is_lost
from allocheck.spec.rollouts.updates import is_destructive


def reconcile_nodes(
    job: Job, nodes: Mapping[str, Node], allocs: Sequence[Alloc], release: Release, now_s: int = 0
) -> Outcome:
    """`allocs` come oldest first. Constraints and room are left to placement."""
    outcome = Outcome()
    for alloc in allocs:
        getattr(outcome, _fate(job, alloc, nodes[alloc.node], release, now_s)).append(alloc)
    if job.stopped:
        return outcome

    live = {(alloc.node, alloc.group, alloc.index) for alloc in allocs if alloc.live}
    latest = {(alloc.node, alloc.group, alloc.index): alloc for alloc in allocs}
    for name, node in sorted(nodes.items()):
        if not node.takes_work or not covers(job, node):
            continue
        for group in job.groups:
            for index in range(group.count):
                last = latest.get((name, group.name, index))
                # However it ended, sysbatch work runs again only for a destructive change.
                done = job.type == "sysbatch" and last and not is_destructive(last, group)
                if (name, group.name, index) not in live and not done:
                    outcome.place.append(Slot(group, index, last, node=name))
    return outcome


def _fate(
    job: Job, alloc: Alloc, node: Node, release: Release, now_s: int
) -> Literal["update", "stop", "lost", "ignore"]:
    if is_lost(alloc, node, now_s):
        return "lost"
    if not alloc.live:
        return "ignore"
    group = job.group(alloc.group)
    if job.stopped or group is None or alloc.index >= group.count:
        return "stop"
    if alloc.migration != "none":  # and its place stays empty until the next evaluation
        return "stop"
    outdated = alloc.job.version != job.version
    if node.drain or node.status != "ready":  # the drainer or the clock says when it goes
        return "ignore"
    if not node.eligible:
        return "stop" if outdated and release.stops_outdated_on_ineligible else "ignore"
    if not covers(job, node):
        return "stop"
    return "update" if outdated else "ignore"
