"""The generator's scenarios on many nodes, where the implementation's cohorts come into play."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from allocheck.fuzz.generator import generate
from allocheck.fuzz.source import Source
from allocheck.spec.model import Cluster, NodeSpec, replace
from allocheck.spec.model import events as ev
from allocheck.target import Feature


@dataclass(frozen=True)
class Crowd:
    nodes: int  # copies of the first few
    factor: int  # by which each job's counts are multiplied

    def generate(
        self, source: Source, supported: frozenset[Feature], look: Callable[[], Cluster]
    ) -> Iterator[ev.Event]:
        has_grown = False
        # With a seed, every node is scored by itself.
        for event in generate(source, supported - {"variation"}, look):
            if not has_grown and not isinstance(event, ev.AddNode):
                has_grown = True
                yield ev.Together(tuple(self._copies(source, look())))
            if isinstance(event, ev.RunJob) and not event.job.per_node:
                groups = [replace(it, count=it.count % 6 * self.factor) for it in event.job.groups]
                event = ev.RunJob(replace(event.job, groups=tuple(groups)))
            yield event

    def _copies(self, source: Source, cluster: Cluster) -> Iterator[ev.AddNode]:
        models, racks = list(cluster.nodes.values()), source.pick((1, 3, 7))
        for number in range(self.nodes):
            model = source.pick(models)
            fields = {name: getattr(model, name) for name in NodeSpec.__dataclass_fields__}
            meta = {**model.meta, "rack": "abcdefg"[source.below(racks)]}
            yield ev.AddNode(replace(NodeSpec(**fields), name=f"c{number}", meta=meta))
