"""Whether a node can take one more allocation of a group, and if not, exactly why."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from allocheck.spec.allocation.devices import asks_of, instances_of, matching
from allocheck.spec.allocation.distinct import Limit, limits
from allocheck.spec.allocation.feasibility import constraints_of, resolve, unsuitable
from allocheck.spec.allocation.operators import holds
from allocheck.spec.allocation.resources import (
    Amounts,
    charge,
    cores_of,
    cpu_charge,
    fits,
    left_over,
    offer,
    reserved_ports,
    usable_cores,
)
from allocheck.spec.model import Alloc, Cluster, Grant, Group, JobSpec, Node, TaskGrant
from allocheck.spec.preemption.priorities import could_make_room
from allocheck.spec.preemption.victims import pick_victims

FITS, EVICTS = "fits", "fits by preemption"
_MOST_NAMED = 5


@dataclass(frozen=True)
class Verdict:
    node: str
    reason: str  # the same for all nodes that are alike in this
    detail: str


class Survey:
    """A cluster with indexes, since the spec's own lookups go through every allocation."""

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self.holders: dict[str, list[Alloc]] = {name: [] for name in cluster.nodes}
        self.by_job: dict[str, list[Alloc]] = {job_id: [] for job_id in cluster.jobs}
        for alloc in cluster.allocs.values():
            self.by_job.setdefault(alloc.job.id, []).append(alloc)
            if alloc.holds:
                self.holders[alloc.node].append(alloc)

    @cached_property
    def left(self) -> dict[str, Amounts]:
        return {
            name: left_over(node, (each.grant for each in self.holders[name]))
            for name, node in self.cluster.nodes.items()
        }

    def sharing(self, limit: Limit, allocs: Iterable[Alloc]) -> dict[str | None, list[Alloc]]:
        found: dict[str | None, list[Alloc]] = {}
        for alloc in (each for each in allocs if limit.group in (None, each.group)):
            value = resolve(limit.attribute, self.cluster.nodes[alloc.node])
            found.setdefault(value, []).append(alloc)
        return found

    def with_room(self, job: JobSpec, group: Group, nodes: Iterable[Node]) -> Iterator[Node]:
        """Those that certainly can take one, even counting all that is stopping."""
        siblings = [each for each in self.by_job.get(job.id, ()) if each.holds]
        crowds = {limit: self.sharing(limit, siblings) for limit in limits(job, group)}
        least = _amounts(group, None)
        for node in nodes:
            if (
                node.takes_work
                and all(map(int.__le__, least, self.left[node.name]))
                and not unsuitable(job, group, node)
                and not any(_crowding(limit, node, it) for limit, it in crowds.items())
                and fits(node, group, self.holders[node.name])
            ):
                yield node

    def verdicts(self, job: JobSpec, group: Group) -> Iterator[Verdict]:
        siblings = [each for each in self.by_job.get(job.id, ()) if each.holds]
        # A stopping allocation still occupies its host, but no longer counts toward a property.
        crowds = {
            limit: self.sharing(
                limit, (it for it in siblings if it.live or limit.operator == "distinct_hosts")
            )
            for limit in limits(job, group)
        }
        for name, node in sorted(self.cluster.nodes.items()):
            own = [it for it in self.holders[name] if (it.job.id, it.group) == (job.id, group.name)]
            refusals = (
                _closed(node),
                _unsuited(job, group, node),
                ("runs it already", listed(own)) if job.per_node and own else None,
                *(_crowding(limit, node, crowd) for limit, crowd in crowds.items()),
            )
            yield Verdict(
                name, *(next(filter(None, refusals), None) or self._room(job, group, node))
            )

    def _room(self, job: JobSpec, group: Group, node: Node) -> tuple[str, str]:
        holders, left = self.holders[node.name], self.left[node.name]
        lack = offer(node, group, holders)
        if not isinstance(lack, str):
            return FITS, f"{left.cpu} MHz and {left.memory} MB free"
        reason, detail = _shortage(lack, node, group, holders, left)
        if job.type in self.cluster.preemption and could_make_room(job, group, node, holders):
            return (
                EVICTS,
                f"{detail}; it would evict {listed(pick_victims(job, group, node, holders))}",
            )
        if fits(node, group, [each for each in holders if each.live]):
            detail += f"; it fits once {listed([it for it in holders if not it.live])} has stopped"
        return reason, detail


def listed(allocs: Sequence[Alloc]) -> str:
    names, more = sorted(it.name for it in allocs)[:_MOST_NAMED], len(allocs) - _MOST_NAMED
    return ", ".join(names) + f" and {more} more" * (more > 0)


def _closed(node: Node) -> tuple[str, str] | None:
    state = node.status if node.status != "ready" else "draining" if node.drain else "ineligible"
    return None if node.takes_work else (state, f"it is {state}")


def _unsuited(job: JobSpec, group: Group, node: Node) -> tuple[str, str] | None:
    if (found := unsuitable(job, group, node)) is None:
        return None
    keyword, phrase = found
    for each in constraints_of(job, group):
        sides = resolve(each.attribute, node), resolve(each.value, node)
        if each.operator == keyword and not holds(each.operator, *sides):
            found_to_be = "it is not set" if sides[0] is None else f'it is "{sides[0]}"'
            return f"constraint {each.attribute} {each.operator} {each.value}".rstrip(), found_to_be
    return keyword, phrase


def _crowding(
    limit: Limit, node: Node, crowds: dict[str | None, list[Alloc]]
) -> tuple[str, str] | None:
    value, reason = resolve(limit.attribute, node), f"{limit.operator} {limit.attribute}"
    if value is None:
        return reason, f"it lacks {limit.attribute}"
    if len(crowd := crowds.get(value, [])) < limit.most:
        return None
    if limit.operator == "distinct_hosts":
        return limit.operator, f"it holds {listed(crowd)}"
    return reason, f'"{value}" may hold {limit.most}, and holds {listed(crowd)}'


def _amounts(group: Group, node: Node | None) -> Amounts:
    """With no node, whole cores count as nothing."""
    free = sorted(usable_cores(node)) if node else []
    tasks = (
        TaskGrant(
            it.name,
            cpu_charge(it, node, free[: it.cores]) if node else it.cpu_mhz * (not it.cores),
            it.memory_mb,
            tuple(free[: it.cores]),
            it.lifecycle,
        )
        for it in group.tasks
    )
    return charge(Grant(tuple(tasks), group.disk_mb))


def _shortage(
    lack: str, node: Node, group: Group, holders: list[Alloc], left: Amounts
) -> tuple[str, str]:
    if lack == "static-port":
        return "port taken", "; ".join(_taken_ports(node, group, holders))
    if lack == "dynamic-port":
        low, high = node.dynamic_ports
        wanted = sum(not port.static for port in group.ports)
        return "no dynamic port", f"needs {wanted} of {low}-{high}, and too few are free"
    if lack == "cores":
        free = usable_cores(node).difference(*map(cores_of, holders))
        return "too few cores", f"needs {sum(it.cores for it in group.tasks)}, {len(free)} free"
    if lack == "devices":
        held = {each for holder in holders for each in instances_of(holder)}
        counts = (
            (
                ask,
                sum((it.name, one) not in held for it in node.devices for one in matching(ask, it)),
            )
            for ask in asks_of(group)
        )
        details = (f"needs {ask.count} {ask.name}, {free} free" for ask, free in counts)
        return "too few devices", "; ".join(details)
    needs, unit = getattr(_amounts(group, node), lack), "MHz" if lack == "cpu" else "MB"
    return f"too little {lack}", f"needs {needs} {unit}, {max(0, getattr(left, lack))} free"


def _taken_ports(node: Node, group: Group, holders: list[Alloc]) -> Iterator[str]:
    asked = Counter(port.static for port in group.ports)
    for port in (it for it in group.ports if it.static and not it.ignore_collision):
        places = {(it.address, port.static) for it in node.networks if it.name == port.network}
        users = [
            it for it in holders if any((p.address, p.number) in places for p in it.grant.ports)
        ]
        if users:
            yield f"port {port.static} held by {listed(users)}"
        elif places & reserved_ports(node):
            yield f"port {port.static} is reserved by the node"
        elif asked[port.static] > 1:
            yield f"port {port.static} is asked for twice on one address"
