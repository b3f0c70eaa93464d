"""Choosing the best of a few nodes, as Nomad does, where `Ranking` finds the best of all."""

import random
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

from allocheck.impl.batch import is_plain
from allocheck.impl.node_queue import NodeQueue
from allocheck.impl.node_state import NodeState
from allocheck.impl.ranking import Ranking, is_candidate, sticky_node
from allocheck.impl.selection import Choice, penalty_nodes, score_terms
from allocheck.impl.state import JobState, State
from allocheck.impl.task_group import TaskGroup
from allocheck.spec.model import Alloc
from allocheck.spec.model.choices import Choose

_COMPARED_FOR_PREFERENCES = 100


class Sampling(Ranking):
    """It walks round `hosts`, which are shuffled, from a place that it draws."""

    def __init__(
        self,
        hosts: Sequence[NodeState],
        draw: random.Random,
        state: State,
        job_state: JobState,
        ask: TaskGroup,
        index: int,
        choose: Choose | None,
    ) -> None:
        super().__init__(state, job_state, ask, index, choose)
        self._hosts, self._draw, self._is_plain = hosts, draw, is_plain(ask)
        job, group = ask.job, ask.group
        likes = job.affinities + group.affinities or any(it.affinities for it in group.tasks)
        if job.spreads or group.spreads or likes:
            self._most = state.node_limit or _COMPARED_FOR_PREFERENCES
        else:
            self._most = 2 if job.type == "batch" else max(2, (len(hosts) - 1).bit_length())

    def _refresh_classes(self) -> None:
        """It has no use for them."""

    def best(self, previous: Alloc | None) -> Choice | None:
        self._penalised = penalty_nodes(previous)
        self._catch_up()
        sticky = sticky_node(self.ask.group, previous) if previous else None
        own = [it for it in self._hosts if it.node.name == sticky] if sticky else []
        found = self._best_of(own, preempting=False)
        for preempting in self._passes:
            found = found or self._best_of(self._round(), preempting=preempting)
        return found

    def _round(self) -> Iterable[NodeState]:
        start = self._draw.randrange(len(self._hosts) or 1)
        return chain(islice(self._hosts, start, None), islice(self._hosts, start))

    def _best_of(self, hosts: Iterable[NodeState], *, preempting: bool) -> Choice | None:
        if not preempting:
            hosts = _with_room(hosts, *self.ask.amounts)
            if self._is_plain:
                return self._best_for_a_plain_group(hosts)
        queue, compared = NodeQueue(self._boost_of), 0
        self._queues[preempting] = queue
        for host in hosts:
            self._add(preempting, host.node.name)
            compared += queue.score(host.node.name) is not None
            if compared == self._most:
                break
        self._queues.clear()
        best = queue.best()
        return (self._state.nodes[best[1]], -best[0], preempting) if best else None

    def _best_for_a_plain_group(self, hosts: Iterable[NodeState]) -> Choice | None:
        """Its scores have no part that nodes share, so it needs no queue."""
        state, ask, scored = self._state, self.ask, list[tuple[int, str]]()
        for host in hosts:
            if is_candidate(ask, host.node):
                terms = score_terms(state, self._job_state, ask, host, False, self._penalised)
                if not isinstance(terms, str):
                    scored.append((-(sum(terms) // len(terms)), host.node.name))
                    if len(scored) == self._most:
                        break
        best = min(scored, default=None)
        return (state.nodes[best[1]], -best[0], False) if best else None

    def samples(self) -> Iterable[NodeState]:
        """It keeps no reasons for a refusal."""
        return ()


def _with_room(hosts: Iterable[NodeState], cpu: int, memory: int, disk: int) -> Iterator[NodeState]:
    """On a full cluster, this is all that most nodes cost."""
    return (
        it
        for it in hosts
        if it.memory.budget - it.memory.reserved >= memory
        and it.cpu.budget - it.cpu.reserved >= cpu
        and it.disk.budget - it.disk.reserved >= disk
    )
