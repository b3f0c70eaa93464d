"""Disconnects: nodes that fall silent, and what survives when they come back.

A node that misses its heartbeat may be dead, or only cut off. By default it is `down`: its
allocations are `lost`, and are replaced at once. A group on an unreliable network can ask for
patience with `lost_after_s`. Then the node is `disconnected`, and the group's running allocations
there are `unknown` until that time has passed. Then they are lost and replaced. What had not
started yet, and the service and batch allocations of other groups, are lost at once as before.

An unknown allocation is replaced as a failed one would be, by its reschedule policy, unless its
group says `replace=False`. So with no attempts, which is the default here, nothing replaces it
before it is lost. It is not stopped when it is replaced, so there can be more than `count` for a
while:

>>> from allocheck.spec.reference.examples import ev, job, listing, node, play
>>> from allocheck.spec.model import Disconnect, Reschedule
>>> soon, patient = Reschedule(unlimited=True, delay_s=5), Disconnect(lost_after_s=3600)
>>> web = job("web", reschedule=soon, disconnect=patient)
>>> running = ev.Report(("web.app[0]",), "running")
>>> cluster = play(node("n1"), node("n2"), web, running, ev.NodeDown("n1"), ev.Wait(5))
>>> print(listing(cluster))
web.app[0]@n1 run unknown
web.app[0]@n2 run pending

If the node comes back in time, one of the two is stopped: see `original_wins`.

>>> print(listing(play(ev.NodeUp("n1"), start=cluster)))
web.app[0]@n1 run running
web.app[0]@n2 stop pending

Work that must never run twice asks for the opposite, with `stop_on_client_after_s`. Its client
stops it once it has been cut off for that long. So it is lost at once, but keeps its slot until
that time and its tasks' kill timeout have passed:

>>> once = job("db", disconnect=Disconnect(stop_on_client_after_s=60))
>>> cluster = play(node("n1"), node("n2"), once, ev.NodeDown("n1"), ev.Wait(64))
>>> len(cluster.allocs), len(play(ev.Wait(1), start=cluster).allocs)
(1, 2)
"""

from collections.abc import Iterator, Sequence

from allocheck.spec.model import Alloc, Cluster, Node, NodeStatus, replace
from allocheck.spec.model.constants import LEAST_KILL_TIMEOUT_S


def status_when_silent(cluster: Cluster, node: str) -> NodeStatus:
    """A node is waited for while an allocation there is meant to run and has time left. Nomad does
    not ask whether that allocation has ended: see `disconnectState` in its heartbeat.go."""
    awaited = (
        it.desired == "run"
        and it.ask.disconnect.lost_after_s
        and ((expiry_s := expires_at_s(it)) is None or expiry_s > cluster.now_s)
        for it in cluster.allocs_on(node)
    )
    return "disconnected" if any(awaited) else "down"


def expires_at_s(alloc: Alloc) -> int | None:
    """When an unknown allocation is given up for lost. None for any other."""
    if not alloc.live or alloc.client != "unknown" or alloc.failed_at_s is None:
        return None
    return alloc.failed_at_s + alloc.ask.disconnect.lost_after_s


def turns_unknown(alloc: Alloc, node: Node) -> bool:
    """Whether the job's next evaluation marks it unknown. For a system or sysbatch job, Nomad does
    not ask whether the group allows that.
    """
    allowed = alloc.job.per_node or alloc.ask.disconnect.lost_after_s > 0
    return node.status == "disconnected" and alloc.live and alloc.client == "running" and allowed


def is_lost(alloc: Alloc, node: Node, now_s: int) -> bool:
    """Whether the job's next evaluation marks it lost."""
    if node.status != "disconnected":
        return alloc.holds and node.status == "down"
    if alloc.client == "unknown":
        expiry_s = expires_at_s(alloc)
        return expiry_s is not None and expiry_s <= now_s
    return alloc.live and not alloc.job.per_node and not turns_unknown(alloc, node)


def stops_within_s(alloc: Alloc) -> int:
    """How long after it is lost its client has surely stopped it. 0 if it will not."""
    if not (wait_s := alloc.ask.disconnect.stop_on_client_after_s):
        return 0
    return wait_s + max(LEAST_KILL_TIMEOUT_S, *(it.kill_timeout_s for it in alloc.ask.tasks))


def heirs_of(original: Alloc, allocs: Sequence[Alloc]) -> list[Alloc]:
    """Its replacement, and the replacements of that. `allocs` come oldest first."""
    line = [original]
    for alloc in allocs:
        if any(alloc.previous == each.id for each in line):
            line.append(alloc)
    return line[1:]


def original_wins(original: Alloc, heir: Alloc) -> bool:
    """A replacement of a newer version always wins. Otherwise the group's strategy decides. By
    `best_score`, the default, a replacement wins only if it is running and was placed with a better
    score. By `longest_running` the original wins, since it has always run longest.
    """
    if heir.job.version > original.job.version:
        return False
    strategy = original.ask.disconnect.reconcile
    if strategy == "best_score":
        return heir.client != "running" or heir.score <= original.score
    return strategy != "keep_replacement"


def reconnections(allocs: Sequence[Alloc]) -> Iterator[Alloc]:
    """For each original that has come back to find itself replaced: who changes, and how."""
    stopped: set[str] = set()
    for original in allocs:
        back = original.superseded and original.live and original.client != "unknown"
        if not back or original.id in stopped:
            continue
        heirs = [each for each in heirs_of(original, allocs) if each.desired == "run"]
        if original.migration == "none" and all(
            original_wins(original, heir) for heir in heirs if heir.holds
        ):
            stopped.update(heir.id for heir in heirs)
            yield replace(original, superseded=False)
            yield from (replace(heir, desired="stop") for heir in heirs)
        else:
            yield replace(original, desired="stop")
