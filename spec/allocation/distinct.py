"""`distinct_hosts` and `distinct_property`: limits on how close a job's allocations may be."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from allocheck.spec.allocation.feasibility import resolve
from allocheck.spec.model import Alloc, Group, JobSpec, Node

OFF = ("0", "f", "F", "false", "FALSE", "False")


@dataclass(frozen=True)
class Limit:
    """At most `most` allocations of the job, or of one group, on each value of a property."""

    operator: str
    attribute: str
    most: int
    group: str | None


def limits(job: JobSpec, group: Group) -> Iterator[Limit]:
    for constraints, scope in ((job.constraints, None), (group.constraints, group.name)):
        hosts = [each for each in constraints if each.operator == "distinct_hosts"]
        # Only the first is read, and system jobs ignore it (their scheduler has no such filter).
        if hosts and hosts[0].value not in OFF and not job.per_node:
            yield Limit("distinct_hosts", "${node.unique.name}", 1, scope)
        for each in constraints:
            if each.operator == "distinct_property":
                yield Limit(each.operator, each.attribute, int(each.value or 1), scope)


def sharing(
    limit: Limit, value: str, siblings: Iterable[Alloc], nodes: Mapping[str, Node]
) -> list[Alloc]:
    """Those of a job's allocations that use up the limit on a value, as the nodes stand now."""
    return [
        alloc
        for alloc in siblings
        if limit.group in (None, alloc.group)
        and resolve(limit.attribute, nodes[alloc.node]) == value
    ]


def admits(limit: Limit, node: Node, siblings: Iterable[Alloc], nodes: Mapping[str, Node]) -> bool:
    """Whether one more may go on the node. A node that lacks the property takes none."""
    value = resolve(limit.attribute, node)
    return value is not None and len(sharing(limit, value, siblings, nodes)) < limit.most
