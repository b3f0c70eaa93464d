"""Choosing the events that are worth a slow target's time.

A step of the reference costs a twentieth of one on a real server. So for such a target, most turns
draw several events, try each on the reference, and play the one that meets the most new situations.
What has been met a lot thereby gives way to what has not.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from allocheck.fuzz.generator import Look, drawn_events, opening
from allocheck.fuzz.generator.actions import ACTIONS
from allocheck.fuzz.generator.features import swarm
from allocheck.fuzz.generator.jobs import JobDraw
from allocheck.fuzz.generator.source import Source
from allocheck.spec.model import Cluster
from allocheck.spec.model import events as ev
from allocheck.spec.reference.scheduler import step
from allocheck.target import Feature
from allocheck.triage.situations import Situations, count_new, remember, situations

_CANDIDATES, _PLAIN_ONE_IN = 5, 5
# An event that leads nowhere is seldom played, so more kinds can be on offer. Those that are left
# out take many steps to set up, or much of a server's time.
_LIKELIER = frozenset({"canaries", "reschedule", *filter(None, (it.needs for it in ACTIONS))}) - {
    "bursts", "csi", "enforced-writes", "parameterized", "periodic", "restart",
}  # fmt: skip
_SCENARIOS_A_SERIES = 200  # a new one meets the common situations again, in other company
_SERIES_APART, _MOST_A_UNIT = 1 << 32, 6
# In steps. Waiting is cheap, since other servers use the cores meanwhile.
_COST_OF_A_RESTART, _COST_A_SECOND_OF_WAITING = 20, 0.5


@dataclass
class Lookahead:
    """A generator that remembers. Its scenarios depend on their sources, in order, and not on what
    the target answers."""

    always: frozenset[Feature] = frozenset()
    met: Situations = field(default_factory=dict)

    def generate(
        self, source: Source, supported: frozenset[Feature], look: Look
    ) -> Iterator[ev.Event]:
        draw = JobDraw(source, swarm(source, supported, self.always, _LIKELIER))
        yield from opening(draw, look)
        yield from drawn_events(draw, look, source.pick((8, 12, 16, 28)), self.always, self._newest)

    def _newest(
        self, source: Source, cluster: Cluster, draw: Callable[[], ev.Event | None]
    ) -> ev.Event | None:
        # The model cannot know all that matters to a target, so some turns are left to chance.
        draws = 1 if source.one_in(_PLAIN_ONE_IN) else _CANDIDATES
        tried: list[tuple[ev.Event, Situations]] = []
        for event in filter(None, (draw() for _ in range(draws))):
            if all(event != it for it, _ in tried):
                tried.append((event, situations(cluster, event, step(cluster, event))))
        if not tried:
            return None
        event, found = max(tried, key=lambda it: count_new(it[1], self.met) / _cost(it[0]))
        remember(found, self.met)
        return event


class Series:
    """Hands out a seed's scenarios in series, each with a memory of its own. One memory for all
    would make the scenarios depend on which worker is quickest."""

    def __init__(self) -> None:
        self._begun = 0
        self._idle: dict[int, Situations] = {}  # by the number of the scenario that is next

    def take(self) -> tuple[range, Situations]:
        if not self._idle:
            self._begun += 1
            self._idle[self._begun * _SERIES_APART] = {}
        first = min(self._idle)
        # The first units are short, so that findings show soon.
        count = min(1 + first % _SERIES_APART // 4, _MOST_A_UNIT)
        return range(first, first + count), self._idle.pop(first)

    def give_back(self, played: range, met: Situations) -> None:
        if played.stop % _SERIES_APART < _SCENARIOS_A_SERIES:
            self._idle[played.stop] = met


def _cost(event: ev.Event) -> float:
    if isinstance(event, ev.Together):
        return sum(map(_cost, event.events))
    if isinstance(event, ev.Wait):
        return 1 + event.seconds * _COST_A_SECOND_OF_WAITING
    return _COST_OF_A_RESTART if isinstance(event, ev.RestartServer) else 1
