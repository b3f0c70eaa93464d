"""Whether an outcome is one that the reference can give, by its own free choices."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from itertools import islice, product
from typing import Any

from allocheck.checks.explore.search import every_outcome
from allocheck.checks.rules.step import Step
from allocheck.spec.intake import why_no_op
from allocheck.spec.model import Alloc, Cluster, replace
from allocheck.spec.model import events as ev
from allocheck.spec.model.choices import ChoiceKind, Choose, canonical
from allocheck.spec.reference import scheduler
from allocheck.spec.reference.intake import effective

# Past this many, an outcome that was not met counts as damage, which can only lower the score.
MOST_OUTCOMES = 400


def is_legal(step: Step, damaged: Cluster) -> bool:
    wanted = fingerprint(damaged)
    return any(fingerprint(it) == wanted for it in islice(_outcomes(step), MOST_OUTCOMES))


def _outcomes(step: Step) -> Iterator[Cluster]:
    """A scheduler may also come to rest between any two events of a burst."""
    pauses = list(product((False, True), repeat=len(step.events) - 1))
    for rests in pauses:
        yield _played(step, rests, canonical)
    for rests in pauses:
        yield from (
            it for it, _ in every_outcome(lambda choose, at=rests: _played(step, at, choose))
        )


def _played(step: Step, rests: tuple[bool, ...], choose: Choose) -> Cluster:
    def among_what_shows(kind: ChoiceKind, options: Iterable[Any]) -> Any:
        return (canonical if kind in ("port", "core", "device") else choose)(kind, options)

    cluster, waiting = step.before, []
    for event, rest in zip(step.events, (*rests, True), strict=True):
        waiting.append(event)
        if rest:
            sent = effective(cluster, ev.Together(tuple(waiting))) if step.is_burst else event
            if not why_no_op(cluster, sent):
                cluster = scheduler.step(cluster, sent, among_what_shows)
            waiting = []
    return cluster


def fingerprint(cluster: Cluster) -> object:
    """All but IDs, commit numbers, and which ports, cores and devices were picked."""
    return (
        cluster.nodes,
        {key: (job.spec, job.stopped) for key, job in cluster.jobs.items()},
        Counter(_of_alloc(cluster, it) for it in cluster.allocs.values()),
        [(it.job, it.status, it.groups) for it in cluster.deployments.values()],
        replace(
            cluster,
            **dict.fromkeys(("nodes", "jobs", "allocs", "deployments", "stable", "statuses")),
            **dict.fromkeys(("accounts", "refusals", "commits")),
        ),
    )


def _of_alloc(cluster: Cluster, alloc: Alloc) -> Hashable:
    previous = cluster.allocs.get(alloc.previous or "")
    return replace(
        alloc,
        id="",
        job=alloc.job.spec,
        grant=tuple(task.memory_mb for task in alloc.grant.tasks),
        previous=previous and previous.address,
        victims=len(alloc.victims),
        deployment=alloc.deployment is not None,
        **dict.fromkeys(("placed_in", "stopped_in", "score")),
    )
