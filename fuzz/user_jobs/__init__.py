"""Scenarios for `fuzz --job`: a user's jobs, on a small cluster that suits them.

Anything may happen to the nodes and allocations, but the jobs change only as jobs in service do:
they are scaled, given a new image or more memory, stopped, and run again.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from allocheck.fuzz.generator import Look
from allocheck.fuzz.generator import events as moves
from allocheck.fuzz.generator.actions import ACTIONS, Action
from allocheck.fuzz.generator.events import assume, attempt, some_group
from allocheck.fuzz.generator.features import Draw, swarm
from allocheck.fuzz.generator.jobs import JobDraw
from allocheck.fuzz.generator.source import Source
from allocheck.spec.model import Cluster, JobSpec, NodeSpec, replace
from allocheck.spec.model import events as ev
from allocheck.target import Feature

MOST_COUNT = 12
# What can happen to any job. The other features would change the jobs into ones that nobody runs.
_FEATURES: frozenset[Feature] = frozenset(
    {"node-down", "eligibility", "evaluate", "drains", "alloc-stop", "stopping", "timers"}
)
# These invent jobs or nodes, so `generate` has versions of its own.
_REPLACED = (moves.run_job, moves.update, moves.scale, moves.release, moves.dry_run, moves.add_node)


@dataclass(frozen=True)
class UserJobs:
    jobs: tuple[JobSpec, ...]
    clusters: tuple[tuple[NodeSpec, ...], ...]  # each scenario takes one
    settings: tuple[ev.Event, ...] = ()

    def generate(
        self, source: Source, supported: frozenset[Feature], look: Look
    ) -> Iterator[ev.Event]:
        draw = JobDraw(source, (swarm(source, supported) & _FEATURES | self._always()) & supported)
        spare = list(source.pick(self.clusters))
        for _ in range(max(1, len(spare) - source.pick((0, 0, 1, 2)))):
            yield ev.AddNode(spare.pop(source.below(len(spare))))
        yield from self.settings
        yield from map(ev.RunJob, self.jobs)

        def add_spare_node(draw: Draw, cluster: Cluster) -> ev.Event:
            assume(spare)
            return ev.AddNode(spare.pop())

        scale = partial(moves.scale, most=MOST_COUNT + 2)
        actions = [
            *(it for it in ACTIONS if it.draw not in _REPLACED and draw.allows(it.needs)),
            Action(lambda draw, cluster: ev.RunJob(draw.pick(self.jobs)), 3),
            Action(scale, 7),
            Action(_update, 10),
            Action(lambda draw, cluster: ev.DryRun(scale(draw, cluster)), 1),
            Action(add_spare_node, 2),
        ]
        for _ in range(source.pick((6, 10, 16, 24))):
            cluster = look()
            action = source.weighted([(it, it.weight_on(cluster)) for it in actions])
            if event := attempt(action.draw, draw, cluster):
                yield event

    def _always(self) -> set[Feature]:
        """The features of every scenario: failures, and whatever the jobs have a policy for."""
        groups = [group for job in self.jobs for group in job.groups]
        features: set[Feature] = {"failures", "reschedule"}
        if any(group.update.max_parallel for group in groups):
            features.add("deployments")
        if any(group.disconnect.lost_after_s for group in groups):
            features.add("disconnects")
        return features


def _update(draw: Draw, cluster: Cluster) -> ev.Event:
    """A change in place, a new image, or another size."""
    job, group = some_group(draw, cluster)
    task = draw.pick(group.tasks)
    change = ev.UpdateTask(job.id, group.name, task.name)
    in_place = replace(change, kill_timeout_s=task.kill_timeout_s % 60 + 1)
    larger = replace(change, memory_mb=task.memory_mb + draw.pick((10, task.memory_mb // 2)))
    return draw.pick((in_place, replace(change, config=f"v{cluster.commits}"), larger))
