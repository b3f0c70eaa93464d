"""Drawing a whole scenario: its features, its first nodes, and then one event a turn.

Events are yielded one at a time, and the caller applies each before it asks for the next. So the
generator can `look` at the cluster and choose subjects that exist. It holds no template of any
fault, and never reads the catalogue.
"""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, fields
from functools import partial

from allocheck.fuzz.generator.actions import ACTIONS, Action
from allocheck.fuzz.generator.events import (
    add_node,
    attempt,
    configure,
    register_volume,
    run_job,
)
from allocheck.fuzz.generator.features import swarm
from allocheck.fuzz.generator.jobs import JobDraw
from allocheck.fuzz.generator.source import Source
from allocheck.spec.model import Cluster, NodeSpec, replace
from allocheck.spec.model import events as ev
from allocheck.spec.model.releases import RELEASES
from allocheck.target import Feature

_FAVOUR = 3
Look = Callable[[], Cluster]  # gives the cluster after the events so far
Generator = Callable[[Source, frozenset[Feature], Look], Iterator[ev.Event]]
# Gives a turn's event, from a function that draws one as often as it is called.
ChooseEvent = Callable[[Source, Cluster, Callable[[], ev.Event | None]], ev.Event | None]


def generate(
    source: Source, supported: frozenset[Feature], look: Look, always: Collection[Feature] = ()
) -> Iterator[ev.Event]:
    """A scenario that uses some of the `supported` features, those in `always` among them."""
    draw = JobDraw(source, swarm(source, supported, always))
    yield from opening(draw, look)
    yield from drawn_events(draw, look, source.pick((10, 16, 24, 40)), always)


def drawn_events(
    draw: JobDraw,
    look: Look,
    turns: int,
    favoured: Collection[Feature] = (),
    choose: ChooseEvent = lambda source, cluster, draw: draw(),
) -> Iterator[ev.Event]:
    """At most one event a turn. Those of a `favoured` feature are likelier."""
    actions = [action for action in ACTIONS if draw.allows(action.needs)]
    for number in range(turns):
        if draw.source.exhausted:
            return
        factors: dict[Feature | None, int] = dict.fromkeys(favoured, _FAVOUR)
        # After a burst no score is judged on a real server, so bursts come late.
        factors["bursts"] = 8 if 3 * number >= 2 * turns else 0
        cluster = look()
        weights = [(it, it.weight_on(cluster) * factors.get(it.needs, 1)) for it in actions]
        if event := choose(draw.source, cluster, partial(_weighted_event, weights, draw, cluster)):
            yield event


def _weighted_event(
    weights: list[tuple[Action, int]], draw: JobDraw, cluster: Cluster
) -> ev.Event | None:
    return next_event(draw.source.weighted(weights), draw, cluster)


def opening(draw: JobDraw, look: Look) -> Iterator[ev.Event]:
    """The first nodes and settings."""
    if "variation" in draw.features:
        yield ev.Vary(draw.source.below(100), draw.pick(RELEASES[::-1]).since)
    for _ in range(draw.pick((1, 1, 2, 2, 3, 4))):
        yield from filter(None, [attempt(add_node, draw, look())])
    for _ in range(draw.pick_with("csi", (0, 1, 2, 2, 5, 5))):
        yield from filter(None, [attempt(register_volume, draw, look())])
    if "preemption" in draw.features:
        yield ev.SetPreemption(tuple(draw.job_types))
    yield from filter(None, [attempt(configure, draw, look())])


def next_event(action: Action, draw: JobDraw, cluster: Cluster) -> ev.Event | None:
    """Until there is a job, every action runs one."""
    return attempt(action.draw if cluster.jobs else run_job, draw, cluster)


@dataclass(frozen=True)
class ManyNodes:
    """The same scenarios on many similar nodes, which the implementation scores as a group."""

    nodes: int  # copies of the first few
    factor: int  # by which each job's counts are multiplied

    def generate(
        self, source: Source, supported: frozenset[Feature], look: Look
    ) -> Iterator[ev.Event]:
        has_grown = False
        # With "variation", every node would be scored by itself.
        for event in generate(source, supported - {"variation"}, look):
            if not has_grown and not isinstance(event, ev.AddNode):
                has_grown = True
                yield ev.Together(tuple(self._copies(source, look())))
            if isinstance(event, ev.RunJob) and not event.job.per_node:
                groups = [replace(it, count=it.count % 6 * self.factor) for it in event.job.groups]
                event = ev.RunJob(replace(event.job, groups=tuple(groups)))
            yield event

    def _copies(self, source: Source, cluster: Cluster) -> Iterator[ev.AddNode]:
        originals, racks = list(cluster.nodes.values()), source.pick((1, 3, 7))
        for number in range(self.nodes):
            node = source.pick(originals)
            spec = NodeSpec(**{it.name: getattr(node, it.name) for it in fields(NodeSpec)})
            meta = {**node.meta, "rack": "abcdefg"[source.below(racks)]}
            yield ev.AddNode(replace(spec, name=f"c{number}", meta=meta))
