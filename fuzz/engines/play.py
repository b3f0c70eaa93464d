"""What the three engines share: playing generated events on a target, whatever their source."""

from collections.abc import Iterator

from allocheck.checks.judge import Judge, Run
from allocheck.checks.rules.step import Step
from allocheck.fuzz.generator import Generator, generate
from allocheck.fuzz.generator.source import Source
from allocheck.impl.scheduler import Implementation
from allocheck.spec.model import Cluster
from allocheck.spec.model.events import Event
from allocheck.target import Feature


class Play:
    """One judged run, and the cluster that the generator takes its subjects from.

    For a target that answers at random, that cluster comes from the implementation, which is given
    the same events. So the choices alone still fix the scenario.
    """

    def __init__(self, judge: Judge) -> None:
        self._judge = judge
        self.run = judge.start()
        self._stand_in = None if judge.target.deterministic else Implementation()
        self._stand_in_cluster = Cluster()

    def look(self) -> Cluster:
        return self._stand_in_cluster if self._stand_in else self.run.clusters[-1]

    def apply(self, event: Event) -> None:
        if self._stand_in:
            self._stand_in_cluster = self._stand_in.apply(event)
        if not self.run.is_over:
            self._judge.apply(event)


def play_generated(judge: Judge, source: Source, generator: Generator = generate) -> Run:
    play = Play(judge)
    for event in generator(source, judge.target.features, play.look):
        play.apply(event)
        if play.run.is_over:
            break
    return play.run


def unjudged_steps(
    source: Source, features: frozenset[Feature], generator: Generator = generate
) -> Iterator[Step]:
    """A generated scenario, played on the implementation with no rule applied."""
    scheduler = Implementation()
    clusters = [scheduler.reset()]
    for event in generator(source, features, lambda: clusters[-1]):
        clusters.append(scheduler.apply(event))
        yield Step(clusters[-2], event, clusters[-1])


def guided(source: Source, features: frozenset[Feature]) -> Iterator[Event]:
    """The events alone."""
    return (step.event for step in unjudged_steps(source, features))
