"""Guessing on the reference which events a breach can do without.

To delete events one by one takes a slow target dozens of runs. The reference takes a moment to find
a part of the scenario whose last step is in the same situations, and one run then tests that guess.
"""

from collections.abc import Callable, Collection, Iterator

from allocheck.spec.intake import why_no_op
from allocheck.spec.model import Cluster
from allocheck.spec.model.events import Event
from allocheck.spec.reference.intake import effective
from allocheck.spec.reference.scheduler import step
from allocheck.triage.situations import situations
from allocheck.triage.walk import Scenario

_MOST_EVENTS = 60  # the work grows with the square
_Key = tuple[str, str]


def slices(events: Scenario, jobs: Collection[str]) -> Iterator[Scenario]:
    """First one whose last step makes the same changes to the `jobs`, and then one where it does so
    in the same circumstances too."""
    if len(events) <= _MOST_EVENTS:
        yield _slice(events, jobs, lambda key: key[0] == key[1])
        yield _slice(events, jobs, lambda key: True)


def _slice(events: Scenario, jobs: Collection[str], counts: Callable[[_Key], bool]) -> Scenario:
    *kept, last = events
    clusters = [Cluster()]
    for event in kept:
        clusters.append(_after(clusters[-1], event))

    def reached(before: Cluster) -> set[_Key]:
        after = _after(before, last)
        found = () if after is before else situations(before, last, after, jobs)
        return set(filter(counts, found))

    if not (wanted := reached(clusters[-1])):
        return events
    for index in reversed(range(len(kept))):
        cluster = clusters[index]
        for event in kept[index + 1 :]:
            cluster = _after(cluster, event)
        if wanted <= reached(cluster):
            del kept[index]
    return *kept, last


def _after(cluster: Cluster, event: Event) -> Cluster:
    event = effective(cluster, event)
    return cluster if why_no_op(cluster, event) else step(cluster, event)
