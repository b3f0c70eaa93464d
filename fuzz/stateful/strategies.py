"""The generator's functions as strategies, so that what can be generated is described once.

Each of the generator's choices is one of Hypothesis's, and zero is always the simplest. So
Hypothesis shrinks an event as it shrinks any other value.
"""

from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import chain
from typing import Protocol, TypeVar

from hypothesis import strategies as st
from hypothesis.stateful import Bundle

from allocheck.fuzz.generator import events as moves
from allocheck.fuzz.generator import opening
from allocheck.fuzz.generator.actions import ACTIONS
from allocheck.fuzz.generator.events import DrawEvent, attempt
from allocheck.fuzz.generator.features import swarm
from allocheck.fuzz.generator.jobs import JobDraw
from allocheck.fuzz.generator.source import ByteSource, RandomSource, Source
from allocheck.fuzz.stateful.pasting import Drawn, OneLine
from allocheck.spec.intake import recorded, why_no_op
from allocheck.spec.model import Cluster, replace
from allocheck.spec.model.events import Event
from allocheck.target import Feature

_T = TypeVar("_T")
NODES: Bundle[str] = Bundle("nodes")
JOBS: Bundle[str] = Bundle("jobs")
ALLOCATIONS: Bundle[str] = Bundle("allocations")
# The bundle that each kind of event may take its subject from.
_SUBJECTS: dict[DrawEvent, Bundle[str]] = {
    function: bundle
    for bundle, functions in (
        (NODES, (moves.node_status, moves.eligibility, moves.set_meta, moves.drain)),
        (NODES, (moves.update_node, moves.change_plugin, moves.add_workload)),
        (JOBS, (moves.scale, moves.update, moves.release, moves.stop_job, moves.evaluate)),
        (ALLOCATIONS, (moves.report_complete, moves.report_failed, moves.stop_alloc)),
    )
    for function in functions
}
_OF_RULES = frozenset(action.needs for action in ACTIONS)
_FIRST_JOBS = (0, 1, 1, 2, 2, 2, 3, 3, 3, 4)
_ODDS_OF_LEAVING_OUT = 32  # an event of the opening, so that shrinking can
_SAMPLES = 3  # fixed draws that stand for all, when a precondition asks whether there is an event


@cache
def _numbers_below(bound: int) -> st.SearchStrategy[int]:
    return st.integers(0, bound - 1)


class _HypothesisSource(Source):
    """Hypothesis shrinks towards zero, so here that always leaves a thing out."""

    def __init__(self, draw: st.DrawFn) -> None:
        self._draw = draw

    def below(self, bound: int) -> int:
        return self._draw(_numbers_below(bound))

    def pick(self, options: Sequence[_T]) -> _T:
        return super().pick(sorted(options, key=lambda it: it != ()))

    def usually(self, odds: int) -> bool:
        return self.below(odds) > 0


class Draws:
    """What the strategies of one run share: its features, and a view of its cluster."""

    def __init__(
        self, look: Callable[[], Cluster], supported: frozenset[Feature], always: frozenset[Feature]
    ) -> None:
        self.look, self._supported, self._always = look, supported, always
        self._jobs: JobDraw | None = None
        self._samples: tuple[Cluster, dict[DrawEvent, Event | None]] = Cluster(), {}

    def from_(self, draw: st.DrawFn) -> JobDraw:
        """The first call draws the run's features."""
        source = _HypothesisSource(draw)
        if not self._jobs:
            # From a seed, since a choice for each feature would double the time to shrink.
            seeded = RandomSource(source.below(256), source.below(256))
            features = swarm(seeded, self._supported, self._always)
            # Hypothesis switches rules off at random too, so their features get a second chance.
            features |= swarm(seeded, self._supported & _OF_RULES)
            self._jobs = JobDraw(source, features)
        return self._jobs.using(source)

    def allows(self, feature: Feature | None) -> bool:
        return self._jobs is not None and self._jobs.allows(feature)

    def sample(self, function: DrawEvent) -> Event | None:
        """A simple event of this kind that can happen now, which costs Hypothesis no choice."""
        if self._samples[0] is not self.look():
            self._samples = self.look(), {}
        cluster, known = self._samples
        if function not in known and self._jobs:
            sources = ByteSource(b""), *map(partial(RandomSource, 0), range(_SAMPLES))
            tries = (attempt(function, self._jobs.using(it), cluster) for it in sources)
            known[function] = next(filter(None, tries), None)
        return known.get(function)


class _Machine(Protocol):
    draws: Draws

    def bundle(self, name: str) -> list[object]: ...


@st.composite
def openings(draw: st.DrawFn) -> OneLine:
    draws = draw(st.runner()).draws
    clusters, events, parts = [draws.look()], [], draws.from_(draw)
    # Hypothesis switches `run_job` off in half of its runs, where the other rules would be idle.
    jobs = (attempt(moves.run_job, parts, clusters[-1]) for _ in range(parts.pick(_FIRST_JOBS)))
    for event in filter(None, chain(opening(parts, lambda: clusters[-1]), jobs)):
        if parts.usually(_ODDS_OF_LEAVING_OUT):
            clusters.append(recorded(clusters[-1], event))
            events.append(event)
    # Hypothesis follows each new run with six small variations of it. Here those replay a long run
    # for little gain. It skips the ones that begin with a rejected draw, so one is rejected now.
    verdicts = iter((False,))
    draw(st.builds(object).filter(lambda _: next(verdicts, True)))
    return OneLine(events)


@st.composite
def events_of(draw: st.DrawFn, function: DrawEvent) -> Drawn:
    """The rule's precondition has made sure that there is such an event."""
    machine: _Machine = draw(st.runner())
    draws, bundle = machine.draws, _SUBJECTS.get(function)
    cluster = draws.look()
    # Left to itself, the generator favours the subjects on which something is under way.
    if bundle is not None and draw(st.booleans()) and machine.bundle(bundle.name):
        cluster = _only(cluster, bundle, draw(bundle))
    event = attempt(function, draws.from_(draw), cluster)
    if event is None or why_no_op(draws.look(), event):
        event = draws.sample(function)
    assert event, "the precondition found one"
    return Drawn(event)


@st.composite
def job_ids(draw: st.DrawFn) -> str:
    machine: _Machine = draw(st.runner())
    return draw(st.sampled_from(list(machine.draws.look().jobs)))


@st.composite
def live_allocations(draw: st.DrawFn) -> str:
    return draw(st.sampled_from([it.name for it in moves.live(draw(st.runner()).draws.look())]))


def _only(cluster: Cluster, bundle: Bundle[str], name: str) -> Cluster:
    """The cluster as far as one subject goes."""
    if bundle is JOBS:
        return replace(cluster, jobs={key: it for key, it in cluster.jobs.items() if key == name})
    allocs = {key: it for key, it in cluster.allocs.items() if name in (it.node, it.name)}
    nodes = {key: it for key, it in cluster.nodes.items() if bundle is not NODES or key == name}
    return replace(cluster, nodes=nodes, allocs=allocs)
