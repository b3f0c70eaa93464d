"""The one scenario generator.

It uses swarm testing: each scenario enables a random subset of the features, so that the few
it has meet each other often. It looks at a cluster to choose subjects that exist, and knows
nothing of any particular fault.
"""

from collections.abc import Callable, Iterable, Iterator

from allocheck.fuzz.moves import MOVES, Move, configure
from allocheck.fuzz.moves.jobs import run_job
from allocheck.fuzz.moves.nodes import add_node
from allocheck.fuzz.parts import Parts
from allocheck.fuzz.source import Source
from allocheck.spec.intake import why_no_op
from allocheck.spec.model import Cluster
from allocheck.spec.model import events as ev
from allocheck.spec.model.releases import RELEASES
from allocheck.target import Feature

Generator = Callable[[Source, frozenset[Feature], Callable[[], Cluster]], Iterator[ev.Event]]
# Features that mean nothing without another, and bring it along.
_NEEDS: dict[Feature, tuple[Feature, ...]] = {
    "clock": ("reschedule",),
    "system-deployments": ("system", "deployments"),
    "canaries": ("deployments",),
    "deployments": ("updates",),
    "reconnect-strategies": ("disconnects", "timers"),
    "disconnects": ("reschedule",),
    "core-gaps": ("cores",),
    "topology": ("cores",),
    "ignore-collision": ("static-ports",),
    "host-networks": ("dynamic-ports",),
    "addresses": ("static-ports",),
    "reschedule": ("failures",),
    "lifecycle": ("tasks",),
    "device-ids": ("devices",),
    "wildcards": ("datacenters",),
    "bursts": ("stopping",),
}
# These bring others along, or make a real server wait, so they are switched on half as often.
_SELDOM = frozenset({*_NEEDS, "drains", "timers"}) - {"reschedule", "lifecycle", "canaries"}
# Values that another feature draws now and then, wherever the target takes them.
_MERE_VALUES: frozenset[Feature] = frozenset({"no-deadline"})


def swarm(
    source: Source, supported: frozenset[Feature], always: Iterable[Feature] = ()
) -> frozenset[Feature]:
    percent = source.pick((15, 25, 25, 35, 55))
    chosen = {
        feature
        for feature in sorted(supported - _MERE_VALUES)
        if source.below(100) >= 100 - percent // (2 if feature in _SELDOM else 1)
    }.union(always, _MERE_VALUES)
    for feature, needed in _NEEDS.items():
        if feature in chosen:
            chosen.update(needed)
    return frozenset(chosen) & supported


def opening(parts: Parts, look: Callable[[], Cluster]) -> Iterator[ev.Event]:
    """The first nodes and settings."""
    if "variation" in parts.features:
        yield ev.Vary(parts.source.below(100), parts.source.pick(RELEASES[::-1]).since)
    for _ in range(parts.source.pick((1, 1, 2, 2, 3, 4))):
        yield from filter(None, [add_node(parts, look())])
    if "preemption" in parts.features:
        yield ev.SetPreemption(tuple(parts.job_types))
    yield from filter(None, [configure(parts, look())])


def draw(move: Move, parts: Parts, cluster: Cluster) -> ev.Event | None:
    """Never a no-op. Until there is a job, every move runs one."""
    event = move.draw(parts, cluster) if cluster.jobs else run_job(parts, cluster)
    return event if event and not why_no_op(cluster, event) else None


def generate(
    source: Source,
    supported: frozenset[Feature],
    look: Callable[[], Cluster],
    always: Iterable[Feature] = (),
) -> Iterator[ev.Event]:
    """`look` gives the cluster after the events so far."""
    parts = Parts(source, swarm(source, supported, always))
    yield from opening(parts, look)
    moves = [move for move in MOVES if move.needs in (None, *parts.features)]
    length = source.pick((10, 16, 24, 40))
    for number in range(length):
        if source.exhausted:
            return
        # After a burst no score is judged on a real server, so bursts come late.
        bursts = 8 if 3 * number >= 2 * length else 0
        cluster = look()
        weights = [
            (it, it.weight_on(cluster) * (bursts if it.needs == "bursts" else 1)) for it in moves
        ]
        if event := draw(source.weighted(weights), parts, cluster):
            yield event
