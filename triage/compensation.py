"""Shrinking candidates that take an ingredient away, and make up for it with sizes and counts.

A fault that needs a full node does not care whether two jobs fill it, two groups or one large
task. Sizes are no part of a trigger, so trading for them brings all those ways to one trigger.
"""

from collections.abc import Iterator, Sequence

from allocheck.spec.allocation.resources import left_over
from allocheck.spec.model import Cluster, Group, NodeSpec, Task, replace
from allocheck.triage.ingredients import SEVERAL_JOBS, ingredients, without
from allocheck.triage.walk import Scenario, rewritten

_LEAST_MEMORY_MB = 50
_COUNT = "group.count=several"
# Each may give way to a higher count, and any of them to a larger size.
_SEVERAL = (SEVERAL_JOBS, "group=several", "task=several", "port=several", "device_ask=several")
_SHORTAGES = ("task", "node", "port", "device_ask", "constraint")  # what can leave a job no room


def compensated(events: Scenario, clusters: Sequence[Cluster], named: str) -> Iterator[Scenario]:
    """`clusters` were recorded around the events, and `named` is the breach in words."""
    used = ingredients(events)
    most_allocs = max(2, *(sum(alloc.live for alloc in it.allocs.values()) for it in clusters))
    if _COUNT in used:  # one allocation of each group takes what all of them took
        large = rewritten(events, Group, lambda it: _larger(it, it.count or 1))
        yield without(large, _COUNT, named)
    for ingredient in (it for it in (*_SEVERAL, _COUNT) if it in used):
        fewer = without(events, ingredient, named)
        yield rewritten(fewer, Group, lambda it: _larger(it, most_allocs))
        if ingredient != _COUNT:
            yield rewritten(fewer, Group, lambda it: replace(it, count=it.count * 2))
    # A full node in place of whatever else left a job no room.
    full = rewritten(events, NodeSpec, lambda it: _without_spare_memory(it, clusters))
    for ingredient in sorted(used) if full != events else ():
        if ingredient.replace("=", ".").partition(".")[0] in _SHORTAGES:
            yield without(full, ingredient, named)


def _larger(group: Group, times: int) -> Group:
    def larger(task: Task) -> Task:
        task = replace(task, memory_mb=task.memory_mb * times, cores=task.cores * times)
        return task if task.cores else replace(task, cpu_mhz=task.cpu_mhz * times)

    return replace(group, tasks=tuple(map(larger, group.tasks)), disk_mb=group.disk_mb * times)


def _without_spare_memory(node: NodeSpec, clusters: Sequence[Cluster]) -> NodeSpec:
    """With no more memory than its allocations ever took."""

    def spare_mb(cluster: Cluster) -> int:
        grants = (it.grant for it in cluster.allocs_on(node.name) if it.live)
        return left_over(cluster.nodes[node.name], grants).memory

    spare = min((spare_mb(it) for it in clusters if node.name in it.nodes), default=0)
    return replace(node, memory_mb=max(_LEAST_MEMORY_MB, node.memory_mb - max(0, spare)))
