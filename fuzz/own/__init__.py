"""Fuzzing an operator's own jobs: what can happen to them, on a small cluster that suits them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from allocheck.fuzz.generator import swarm
from allocheck.fuzz.moves import MOVES, Move, jobs, nodes
from allocheck.fuzz.parts import Parts
from allocheck.fuzz.source import Source
from allocheck.spec.intake import why_no_op
from allocheck.spec.model import Cluster, JobSpec, NodeSpec, replace
from allocheck.spec.model import events as ev
from allocheck.target import Feature

MOST_COUNT = 12
# What befalls any job. The other features would change the jobs into ones that nobody runs.
_EVENTS: frozenset[Feature] = frozenset({
    "node-down", "eligibility", "evaluate", "drains", "alloc-stop", "stopping", "timers",
})  # fmt: skip
_REWRITING = (jobs.run_job, jobs.update, jobs.scale, jobs.release, jobs.dry_run, nodes.add_node)


@dataclass(frozen=True)
class OwnJobs:
    jobs: tuple[JobSpec, ...]
    clusters: tuple[tuple[NodeSpec, ...], ...]  # each scenario takes one
    settings: tuple[ev.Event, ...] = ()

    def generate(
        self, source: Source, supported: frozenset[Feature], look: Callable[[], Cluster]
    ) -> Iterator[ev.Event]:
        features = swarm(source, supported) & _EVENTS | self._always() & supported
        parts, spare = Parts(source, features), list(source.pick(self.clusters))
        for _ in range(max(1, len(spare) - source.pick((0, 0, 1, 2)))):
            yield ev.AddNode(spare.pop(source.below(len(spare))))
        yield from self.settings
        yield from map(ev.RunJob, self.jobs)
        moves = [it for it in MOVES if it.draw not in _REWRITING and it.needs in (None, *features)]
        moves += [
            Move(self._run_again, 3),
            Move(_scale, 7),
            Move(_update, 10),
            Move(
                lambda parts, cluster: ev.DryRun(it) if (it := _scale(parts, cluster)) else None, 1
            ),
            Move(lambda parts, cluster: ev.AddNode(spare.pop()) if spare else None, 2),
        ]
        for _ in range(source.pick((6, 10, 16, 24))):
            cluster = look()
            move = source.weighted([(it, it.weight_on(cluster)) for it in moves])
            if (event := move.draw(parts, cluster)) and not why_no_op(cluster, event):
                yield event

    def _always(self) -> set[Feature]:
        groups = [group for job in self.jobs for group in job.groups]
        features: set[Feature] = {"failures", "reschedule"}
        if any(group.update.max_parallel for group in groups):
            features.add("deployments")
        if any(group.disconnect.lost_after_s for group in groups):
            features.add("disconnects")
        return features

    def _run_again(self, parts: Parts, cluster: Cluster) -> ev.Event:
        return ev.RunJob(parts.source.pick(self.jobs))


def _scale(parts: Parts, cluster: Cluster) -> ev.JobChange | None:
    return jobs.scale(parts, cluster, MOST_COUNT + 2)


def _update(parts: Parts, cluster: Cluster) -> ev.Event | None:
    """A change in place, a new image, or another size."""
    if (subject := jobs.some_group(parts, cluster)) is None:
        return None
    job, group = subject
    task = parts.source.pick(group.tasks)
    change = ev.UpdateTask(job.id, group.name, task.name)
    return parts.source.pick(
        (
            replace(change, kill_timeout_s=task.kill_timeout_s % 60 + 1),
            replace(change, config=f"v{cluster.commits}"),
            replace(
                change, memory_mb=task.memory_mb + parts.source.pick((10, task.memory_mb // 2))
            ),
        )
    )
