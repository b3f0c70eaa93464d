"""Playing generated events, whatever the source of the choices."""

from collections.abc import Iterator

from allocheck.checks.judge import Judge, Run
from allocheck.fuzz.generator import Generator, generate
from allocheck.fuzz.source import Source
from allocheck.impl.scheduler import Implementation
from allocheck.spec.model import Cluster
from allocheck.spec.model.events import Event
from allocheck.target import Feature


class Play:
    """One run, and the cluster that the generator takes its subjects from. For a target that
    answers at random that is the implementation's, so that the choices still fix the scenario."""

    def __init__(self, judge: Judge) -> None:
        self._judge = judge
        self.run = judge.start()
        self._guide = None if judge.target.deterministic else Implementation()
        self._guides_cluster = Cluster()

    def look(self) -> Cluster:
        return self._guides_cluster if self._guide else self.run.clusters[-1]

    def apply(self, event: Event) -> None:
        if self._guide:
            self._guides_cluster = self._guide.apply(event)
        if not self.run.is_over:
            self._judge.apply(event)


def play_generated(judge: Judge, source: Source, generator: Generator = generate) -> Run:
    play = Play(judge)
    for event in generator(source, judge.target.features, play.look):
        play.apply(event)
        if play.run.is_over:
            break
    return play.run


def guided(source: Source, features: frozenset[Feature]) -> Iterator[Event]:
    """A scenario alone, unjudged."""
    guide = Implementation()
    clusters = [guide.reset()]
    for event in generate(source, features, lambda: clusters[-1]):
        clusters[-1] = guide.apply(event)
        yield event
