"""Drains: emptying a node on purpose, without taking a service down.

A drained node takes no new work. The drainer marks its allocations for migration, and the
reconcilers act on the marks: a marked allocation is stopped, whether or not its replacement fits.

    service          marked a few at a time (`migrate_parallel`), and the next only when the
                     replacements have a verdict on their health
    batch, sysbatch  left to finish
    system           last, when the clients have confirmed that all else has ended; never, with
                     `ignore_system`

A service whose allocations have no verdict yet may not move at all. At the drain's deadline, all
that remains is marked. Since 1.11.0, batch work that a drain stops is **retired**: it gets no
replacement. When the drain is over, the node stays ineligible.

>>> from allocheck.spec.reference.examples import ev, job, listing, node, play
>>> healthy = ev.ReportHealth(("web.app[0]", "web.app[1]"))
>>> cluster = play(node("n1"), job("web", count=2), healthy, node("n2"), ev.Drain("n1"))
>>> print(listing(cluster))
web.app[0]@n1 stop running
web.app[1]@n1 run running
web.app[0]@n2 run pending
>>> print(listing(play(ev.ReportHealth(("web.app[0]",)), start=cluster)))
web.app[0]@n1 stop running
web.app[1]@n1 stop running
web.app[0]@n2 run running
web.app[1]@n2 run pending
"""

from allocheck.spec.model import Alloc, Cluster, Node


def is_over(cluster: Cluster, node: Node, now_s: int) -> bool:
    """At its deadline, or once nothing but system jobs holds anything there."""
    if node.drain is None:
        return False
    if node.drain.deadline_at_s is not None and node.drain.deadline_at_s <= now_s:
        return True
    return all(it.job.type == "system" for it in cluster.allocs_on(node.name) if it.holds)


def remaining(cluster: Cluster, node: Node) -> list[Alloc]:
    """What the end of a drain takes."""
    spared = ("system",) if node.drain and node.drain.ignore_system else ()
    return [
        it for it in cluster.allocs_on(node.name) if _is_settled(it) and it.job.type not in spared
    ]


def next_to_move(cluster: Cluster) -> list[Alloc]:
    """The service allocations to mark now. A group may be `migrate_parallel` short of its count.
    An allocation counts if it is live, unmarked and has a verdict, even "unhealthy".
    """
    moving: list[Alloc] = []
    for job in cluster.jobs.values():
        for group in job.groups if job.type == "service" else ():
            allocs = [it for it in cluster.allocs_of(job.id) if it.group == group.name]
            settled = [it for it in allocs if _is_settled(it)]
            spare = sum(it.healthy is not None for it in settled) - group.count
            draining = [it for it in settled if cluster.nodes[it.node].drain]
            moving += draining[: max(0, spare + group.migrate_parallel)]
    return moving


def has_work(cluster: Cluster, now_s: int) -> bool:
    draining = [node for node in cluster.nodes.values() if node.drain]
    return bool(draining) and (
        any(is_over(cluster, node, now_s) for node in draining) or bool(next_to_move(cluster))
    )


def _is_settled(alloc: Alloc) -> bool:
    return alloc.live and alloc.migration == "none"
