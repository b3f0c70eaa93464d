"""Taking an ingredient away, and making up for it with sizes and counts, which cost nothing.

A fault that needs a full node does not care whether two jobs fill it, two groups or one large
task. Without this, each of those ways would be a trigger of its own.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from allocheck.spec.allocation.resources import left_over
from allocheck.spec.model import Cluster, Group, NodeSpec, Task, replace
from allocheck.triage.ingredients import SEVERAL_JOBS, Scenario, ingredients, without
from allocheck.triage.renaming import rewritten

_LEAST_MEMORY_MB = 50
_COUNT = "group.count=several"
# Each may give way to a higher count, and any of them to a larger size.
_SEVERAL = (SEVERAL_JOBS, "group=several", "task=several", "port=several", "device_ask=several")
_SHORTAGES = ("task", "node", "port", "device_ask", "constraint")  # what can leave a job no room


def compensated(events: Scenario, clusters: Sequence[Cluster], named: str) -> Iterator[Scenario]:
    """`clusters` were recorded around the events, and `named` is the breach in words."""
    used = ingredients(events)
    if _COUNT in used:
        yield without(rewritten(events, _as_large_as_all), _COUNT, named)
    for ingredient in (it for it in (*_SEVERAL, _COUNT) if it in used):
        fewer = without(events, ingredient, named)
        yield rewritten(fewer, _larger(_most_allocations(clusters)))
        if ingredient != _COUNT:
            yield rewritten(fewer, _more_numerous)
    full = rewritten(events, _tightener(clusters))
    for ingredient in sorted(used) if full != events else ():
        if ingredient.replace("=", ".").partition(".")[0] in _SHORTAGES:
            yield without(full, ingredient, named)


def _most_allocations(clusters: Sequence[Cluster]) -> int:
    return max(2, *(sum(alloc.live for alloc in it.allocs.values()) for it in clusters))


def _larger(times: int) -> Callable[[Any], Any]:
    def change(record: Any) -> Any:
        if isinstance(record, Task):
            record = replace(record, memory_mb=record.memory_mb * times, cores=record.cores * times)
            return record if record.cores else replace(record, cpu_mhz=record.cpu_mhz * times)
        if isinstance(record, Group):
            return replace(record, disk_mb=record.disk_mb * times)
        return record

    return change


def _as_large_as_all(record: Any) -> Any:
    """One allocation of the group then takes what all of them took."""
    return rewritten(record, _larger(record.count or 1)) if isinstance(record, Group) else record


def _more_numerous(record: Any) -> Any:
    return replace(record, count=record.count * 2) if isinstance(record, Group) else record


def _tightener(clusters: Sequence[Cluster]) -> Callable[[Any], Any]:
    """It leaves each node no more memory than its allocations ever took."""

    def spare_mb(cluster: Cluster, name: str) -> int:
        grants = (it.grant for it in cluster.allocs_on(name) if it.live)
        return left_over(cluster.nodes[name], grants).memory

    def change(node: Any) -> Any:
        if not isinstance(node, NodeSpec):
            return node
        spare = min(
            (spare_mb(it, node.name) for it in clusters if node.name in it.nodes), default=0
        )
        return replace(node, memory_mb=max(_LEAST_MEMORY_MB, node.memory_mb - max(0, spare)))

    return change
