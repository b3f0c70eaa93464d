"""What each node says to one more allocation of a group: that it fits, or exactly why not."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count

from allocheck.operators.occupancy import Occupancy, asked_of, demands_of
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
from allocheck.spec.model import Alloc, Group, Job, JobSpec, Node, replace
from allocheck.spec.preemption.priorities import could_make_room
from allocheck.spec.preemption.victims import pick_victims

FITS, EVICTS = "fits", "fits by preemption"
_MOST_NAMED = 5


@dataclass(frozen=True)
class Verdict:
    node: str
    reason: str  # the same for all nodes that are alike in this
    detail: str


@dataclass(frozen=True)
class Reason:
    """One that some nodes give, with the first of them as an example."""

    reason: str
    nodes: int
    node: str
    detail: str


class Survey(Occupancy):
    """Occupancy that also explains itself."""

    def verdicts(self, job: JobSpec, group: Group) -> Iterator[Verdict]:
        verdict_on = self._judge(job, group)
        return (verdict_on(node) for _, node in sorted(self.cluster.nodes.items()))

    def reasons(self, job: JobSpec, group: Group, nodes: Iterable[Node]) -> list[Reason]:
        """These nodes' verdicts, counted by reason, the commonest first. Of those that are plainly
        full in the same way, one stands for all."""
        verdict_on, asked = self._judge(job, group), asked_of(group, None)
        is_plain = not (group.volumes or any(limits(job, group)) or job.per_node)
        is_plain &= job.type not in self.cluster.preemption
        unsuited = self._unsuited_to(job, group)
        alike: dict[object, list[Node]] = {}
        for node in nodes:
            short = tuple(map(int.__gt__, asked, self.left[node.name]))
            kind = _closed(node) or unsuited.get(node.name) or (is_plain and any(short) and short)
            alike.setdefault(kind or node.name, []).append(node)
        found: dict[str, Reason] = {}
        for first, *rest in alike.values():
            verdict = verdict_on(first)
            old = found.get(verdict.reason, Reason(verdict.reason, 0, verdict.node, verdict.detail))
            found[verdict.reason] = replace(old, nodes=old.nodes + 1 + len(rest))
        return sorted(found.values(), key=lambda it: (-it.nodes, it.reason))

    def _unsuited_to(self, job: JobSpec, group: Group) -> dict[str, tuple[str, str]]:
        if (key := demands_of(job, group)) not in self._unsuited:
            whys = ((name, _unsuited(job, group, it)) for name, it in self.cluster.nodes.items())
            self._unsuited[key] = {name: why for name, why in whys if why}
        return self._unsuited[key]

    @cached_property
    def _unsuited(self) -> dict[object, dict[str, tuple[str, str]]]:
        return {}

    def _judge(self, job: JobSpec, group: Group) -> Callable[[Node], Verdict]:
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

        def verdict_on(node: Node) -> Verdict:
            name = node.name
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
            return Verdict(name, reason, detail)

        return verdict_on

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
