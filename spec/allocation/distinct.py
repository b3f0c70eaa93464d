"""Distinctness: limits on how close a job's allocations may be to each other.

Copies of a service are of little use if one failure takes them all. `distinct_hosts` allows one
allocation on a node, and `distinct_property` allows a number of them (one, unless it says more) on
each value of a property, such as a rack. On a job, the limit is shared by all its groups; on a
group, it counts that group alone. These are hard limits: what finds no node stays unplaced.

>>> from allocheck.spec.reference.examples import job, listing, node, play
>>> from allocheck.spec.model import Constraint
>>> one_a_rack = (Constraint("${meta.rack}", "distinct_property"),)
>>> racks = [node(name, meta={"rack": rack}) for name, rack in [("n1", "a"), ("n2", "a")]]
>>> cluster = play(*racks, job("web", count=2, constraints=one_a_rack))
>>> print(listing(cluster), set(cluster.blocked))
web.app[0]@n1 run pending {'web'}

A stopping allocation still occupies its host, but no longer counts toward a property.
"""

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
