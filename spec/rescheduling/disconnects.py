"""Nodes that fall silent, and what survives when they come back."""

from collections.abc import Iterator, Sequence

from allocheck.spec.model import Alloc, Cluster, Node, NodeStatus, replace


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
    if not alloc.live or alloc.client != "unknown" or alloc.failed_at_s is None:
        return None
    return alloc.failed_at_s + alloc.ask.disconnect.lost_after_s


def turns_unknown(alloc: Alloc, node: Node) -> bool:
    """The system scheduler does not ask whether the group allows it."""
    allowed = alloc.job.per_node or alloc.ask.disconnect.lost_after_s > 0
    return node.status == "disconnected" and alloc.live and alloc.client == "running" and allowed


def is_lost(alloc: Alloc, node: Node, now_s: int) -> bool:
    if node.status != "disconnected":
        return alloc.holds and node.status == "down"
    if alloc.client == "unknown":
        expiry_s = expires_at_s(alloc)
        return expiry_s is not None and expiry_s <= now_s
    return alloc.live and not alloc.job.per_node and not turns_unknown(alloc, node)


def heirs_of(original: Alloc, allocs: Sequence[Alloc]) -> list[Alloc]:
    """Its replacement, and the replacements of that. `allocs` come oldest first."""
    line = [original]
    for alloc in allocs:
        if any(alloc.previous == each.id for each in line):
            line.append(alloc)
    return line[1:]


def original_wins(original: Alloc, heir: Alloc) -> bool:
    """The original has always run longest, and wins ties of score."""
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
