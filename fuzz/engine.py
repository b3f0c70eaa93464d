"""Playing one generated scenario, whatever the source of its choices."""

from collections.abc import Iterator

from allocheck.checks.judge import Judge, Run
from allocheck.fuzz.generator import generate
from allocheck.fuzz.source import Source
from allocheck.impl.scheduler import Implementation
from allocheck.spec.events import Event
from allocheck.spec.target import Feature


def play_generated(judge: Judge, source: Source) -> Run:
    target = judge.target
    if target.deterministic:
        return judge.play(generate(source, target.features, lambda: judge.run.clusters[-1]))
    return judge.play(guided(source, target.features))


def guided(source: Source, features: frozenset[Feature]) -> Iterator[Event]:
    """For a target that answers at random, subjects are chosen on the implementation's cluster,
    so that a seed still fixes the scenario."""
    guide = Implementation()
    clusters = [guide.reset()]
    for event in generate(source, features, lambda: clusters[-1]):
        clusters[-1] = guide.apply(event)
        yield event
