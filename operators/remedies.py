"""The fewest copies of a node that would house stranded work, found by adding them in a trial."""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from itertools import chain, islice
from typing import NamedTuple

from allocheck.operators.occupancy import asked_of, demands_of
from allocheck.operators.settling import settle
from allocheck.operators.simulation import Simulation
from allocheck.operators.subjects import copies
from allocheck.spec.allocation.distinct import limits
from allocheck.spec.allocation.feasibility import resolve, unsuitable
from allocheck.spec.allocation.resources import left_over
from allocheck.spec.model import Group, Job, Node

GroupKey = tuple[str, str]  # a job's ID and a group's name
_MODELS_TRIED, _MODELS_COMPARED = 20, 3
# Nomad packs in an order of its own, so a number must do in several. That is still no proof.
_ORDERS = 3
_MANY = 100  # allocations; so many pack alike in any order


@dataclass(frozen=True)
class Remedy:
    node: str
    copies: int
    houses: list[str]  # groups, as `job.group`


class _Copies(NamedTuple):
    model: Node
    number: int
    housed: frozenset[GroupKey]


class Remedies:
    """For the simulation as it stands. `stranded` counts what is without a place now."""

    def __init__(self, simulation: Simulation, stranded: Callable[[], Mapping[GroupKey, int]]):
        self._simulation, self._stranded = simulation, stranded
        self._state = simulation.state

    def find(self) -> Iterator[Remedy]:
        """Each for groups that those before it leave. No other node can take a system job's."""
        left = {key: it for key, it in self._stranded().items() if not self._ask(key)[0].per_node}
        while left:
            tried = (self._fewest(it, suited, left) for it, suited in self._models(left))
            if not (found := list(islice((it for it in tried if it.housed), _MODELS_COMPARED))):
                return
            model, count, housed = min(
                found, key=lambda it: (-len(it.housed), it.number, not it.model.takes_work)
            )
            yield Remedy(model.name, count, sorted(map(".".join, housed)))
            left = {key: it for key, it in left.items() if key not in housed}

    def _ask(self, key: GroupKey) -> tuple[Job, Group]:
        ask = self._state.jobs[key[0]].groups[key[1]]
        return ask.job, ask.group

    def _models(self, left: Mapping[GroupKey, int]) -> list[tuple[Node, frozenset[GroupKey]]]:
        """The nodes that suit the most groups, and of those the largest. One that still takes work
        comes first, since a copy of a lost one would stand where that did."""
        alike: dict[object, list[GroupKey]] = {}
        for key in left:
            alike.setdefault(demands_of(*self._ask(key)), []).append(key)
        sources = {it.source for key in left for it in self._ask(key)[1].mounts("host")}
        every = (it for key in left for it in limits(*self._ask(key)))
        properties = {it.attribute for it in every if it.operator == "distinct_property"}
        kinds: dict[tuple[tuple[int, ...], str], tuple[Node, frozenset[GroupKey]]] = {}
        nodes = (it.node for it in self._state.nodes.values())
        for node in sorted(nodes, key=lambda it: (not it.takes_work, it.name)):
            fit = (it for it in alike.values() if not unsuitable(*self._ask(it[0]), node))
            if suited := frozenset(chain.from_iterable(fit)):
                volumes = sum(it.name.partition("[")[0] in sources for it in node.host_volumes)
                cpu, memory, disk = left_over(node, ())
                values = repr([resolve(it, node) for it in sorted(properties)])
                kinds.setdefault(
                    ((len(suited), volumes, memory, cpu, disk), values), (node, suited)
                )
        return [
            kinds[it] for it in sorted(kinds, key=lambda it: it[0], reverse=True)[:_MODELS_TRIED]
        ]

    def _fewest(
        self, model: Node, suited: frozenset[GroupKey], left: Mapping[GroupKey, int]
    ) -> _Copies:
        rivals = self._rivals(left)
        # With one copy for each allocation, no more can help.
        most = sum(left[it] for it in suited)
        most += sum(sum(self._simulation.shortfall(it).values()) for it in rivals)

        @cache
        def housed_by(count: int) -> frozenset[GroupKey]:
            housed = suited
            for order in range(_ORDERS if most < _MANY else 1):
                with self._simulation.trial(f"remedy/{order}") as earlier:
                    earlier.clear()  # all that has settled already
                    added = copies(model, count, self._state.nodes)
                    self._simulation.join(added, alone=True, first=rivals)
                    settle(self._simulation, earlier)
                    housed = housed.difference(self._stranded())
            return housed

        least = count = min(most, self._lower_bound(model, {it: left[it] for it in suited}))
        step = 1
        while housed_by(count) != suited and count < most:
            least, count, step = count + 1, min(most, count + step), 2 * step
        housed = housed_by(count)
        least = least if housed == suited else 1
        count = least + bisect_left(
            range(least, count), True, key=lambda it: housed_by(it) >= housed
        )
        return _Copies(model, count, housed)

    def _rivals(self, left: Mapping[GroupKey, int]) -> list[str]:
        """Jobs that were waiting already, and may well get to a new node first."""
        ours, least = {it for it, _ in left}, min(self._ask(it)[0].priority for it in left)
        waiting = (self._state.jobs[it].job for it in self._state.blocked - ours)
        return [it.id for it in waiting if it and it.priority >= least and not it.per_node]

    def _lower_bound(self, model: Node, counts: Mapping[GroupKey, int]) -> int:
        asked = [(asked_of(self._ask(key)[1], model), count) for key, count in counts.items()]
        shares = (
            sum(amounts[dimension] * count for amounts, count in asked) / max(1, room)
            for dimension, room in enumerate(left_over(model, ()))
        )
        return max(1, math.ceil(max(shares)))
