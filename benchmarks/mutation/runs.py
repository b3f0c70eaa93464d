"""The only test that a mutant faces: generated scenarios, with the reference's clusters."""

from collections.abc import Callable, Iterator
from functools import partial

from allocheck.fuzz.engines.harnesses import HARNESSES
from allocheck.fuzz.generator import ManyNodes, generate
from allocheck.fuzz.generator.source import RandomSource
from allocheck.spec.intake import why_no_op
from allocheck.spec.model import Cluster
from allocheck.spec.model.events import Event
from allocheck.spec.reference.intake import effective
from allocheck.spec.reference.scheduler import step
from allocheck.target import ALL_FEATURES

# Their stories are long, so the generator seldom tells them to the end.
THEMES = ("disconnects", "reconnect-strategies", "canaries", "drains")
Recorded = list[tuple[Event, Cluster]]


def recorded(events_of: Callable[[Callable[[], Cluster]], Iterator[Event]]) -> Recorded:
    run: Recorded = []

    def look() -> Cluster:
        return run[-1][1] if run else Cluster()

    for event in events_of(look):
        if not why_no_op(look(), event := effective(look(), event)):
            run.append((event, step(look(), event)))
    return run


def round_of(number: int) -> list[Recorded]:
    """The generator: as it is, with each theme switched on, and on many nodes. Then each
    narrow harness, thrice."""
    themed = [partial(generate, always=[feature]) for feature in THEMES]
    generators = [*[generate] * 5, *themed, ManyNodes(6, 2).generate]
    sources = (RandomSource(1, 100 * number + offset) for offset in range(100))
    return [
        *(recorded(lambda look, it=it: it(next(sources), ALL_FEATURES, look)) for it in generators),
        *(recorded(lambda _, it=it: it(next(sources))) for it in HARNESSES * 3),
    ]
