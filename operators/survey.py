"""What each node says to one more allocation of a group: that it fits, or exactly why not."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count

from allocheck.operators.occupancy import Occupancy, asked_of
from allocheck.spec.allocation.devices import asks_of, instances_of, matching
from allocheck.spec.allocation.distinct import Limit, limits
from allocheck.spec.allocation.feasibility import constraints_of, resolve, unsuitable
from allocheck.spec.allocation.operators import holds
from allocheck.spec.allocation.resources import (
    Amounts,
    cores_of,
    fits,
    offer,
    reserved_ports,
    usable_cores,
)
from allocheck.spec.model import Alloc, Group, Job, JobSpec, Node
from allocheck.spec.preemption.priorities import could_make_room
from allocheck.spec.preemption.victims import pick_victims

FITS, EVICTS = "fits", "fits by preemption"
_MOST_NAMED = 5


@dataclass(frozen=True)
class Verdict:
    node: str
    reason: str  # the same for all nodes that are alike in this
    detail: str


class Survey(Occupancy):
    """Occupancy that also explains itself."""

    def verdicts(self, job: JobSpec, group: Group) -> Iterator[Verdict]:
        siblings = [each for each in self.by_job.get(job.id, ()) if each.holds]
        # A stopping allocation still occupies its host, but no longer counts toward a property.
        sharers_by_limit = {
            limit: self.sharing(
                limit, (it for it in siblings if it.live or limit.operator == "distinct_hosts")
            )
            for limit in limits(job, group)
        }
        stored = self.cluster.jobs.get(job.id) or Job(job.id, ())
        taken = {it.index for it in siblings if it.live and it.group == group.name}
        index = next(it for it in count() if it not in taken)
        for name, node in sorted(self.cluster.nodes.items()):
            no_volume = self.why_no_volume(stored, group, index, node)
            own = [it for it in self.holders[name] if (it.job.id, it.group) == (job.id, group.name)]
            refusals = (
                _closed(node),
                _unsuited(job, group, node),
                ("volume", no_volume) if no_volume else None,
                ("runs it already", listed(own)) if job.per_node and own else None,
                *(_at_limit(limit, node, sharers) for limit, sharers in sharers_by_limit.items()),
            )
            reason, detail = next(filter(None, refusals), None) or self._room(job, group, node)
            yield Verdict(name, reason, detail)

    def _room(self, job: JobSpec, group: Group, node: Node) -> tuple[str, str]:
        holders, left = self.holders[node.name], self.left[node.name]
        lack = offer(node, group, holders)
        if not isinstance(lack, str):
            return FITS, f"{left.cpu} MHz and {left.memory} MB free"
        reason, detail = _shortage(lack, node, group, holders, left)
        if job.type in self.cluster.preemption and could_make_room(job, group, node, holders):
            victims = pick_victims(job, group, node, holders)
            return EVICTS, f"{detail}; it would evict {listed(victims)}"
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


def _at_limit(
    limit: Limit, node: Node, by_value: dict[str | None, list[Alloc]]
) -> tuple[str, str] | None:
    value, reason = resolve(limit.attribute, node), f"{limit.operator} {limit.attribute}"
    if value is None:
        return reason, f"it lacks {limit.attribute}"
    if len(sharers := by_value.get(value, [])) < limit.most:
        return None
    if limit.operator == "distinct_hosts":
        return limit.operator, f"it holds {listed(sharers)}"
    return reason, f'"{value}" may hold {limit.most}, and holds {listed(sharers)}'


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
        details = []
        for ask in asks_of(group):
            idle = [(it.name, one) not in held for it in node.devices for one in matching(ask, it)]
            details.append(f"needs {ask.count} {ask.name}, {sum(idle)} free")
        return "too few devices", "; ".join(details)
    needs, unit = getattr(asked_of(group, node), lack), "MHz" if lack == "cpu" else "MB"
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
