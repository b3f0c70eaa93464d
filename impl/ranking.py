"""Choosing nodes for one group's allocations, scoring again only what each placement changed.

One member of each class of nodes stands for the whole class in a `NodeQueue`. When something is
placed on it, it is scored by itself from then on, and the next member takes over.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator
from itertools import chain, filterfalse

from allocheck.impl.node_queue import Bucket, NodeQueue
from allocheck.impl.node_state import NodeState
from allocheck.impl.property_counts import PropertyCounts
from allocheck.impl.selection import Choice, is_host_free, passes, penalty_nodes, score_terms
from allocheck.impl.state import JobState, State
from allocheck.impl.task_group import TaskGroup
from allocheck.impl.volumes import Mounts
from allocheck.spec.model import Alloc, Group, Node
from allocheck.spec.model.choices import Choose


def sticky_node(group: Group, previous: Alloc) -> str | None:
    """The node that has the predecessor's disk, if the group asks to stay with it."""
    return previous.node if group.sticky else None


def is_candidate(ask: TaskGroup, node: Node) -> bool:
    return node.takes_work and ask.suits(node)


class Ranking:
    """It stays right for as long as every node that changes is named in `changed`."""

    def __init__(
        self, state: State, job_state: JobState, ask: TaskGroup, index: int, choose: Choose | None
    ) -> None:
        self.ask, self.changed = ask, set[str]()
        self._state, self._job_state, self._choose = state, job_state, choose
        spreads = [(ask.group.name, getter) for getter in ask.preferences.getters]
        self._spreads = PropertyCounts(state, job_state, spreads)
        self._properties = PropertyCounts(state, job_state, ask.properties)
        self._extremes = ask.preferences.extremes(self._spreads.used)
        self._mounts = Mounts(state, job_state, ask, index) if ask.group.volumes else None
        self._penalised = frozenset[str]()
        self._singled_out: set[str] = set()  # nodes that no longer score as their class does
        self._occupied = {name for _, name in job_state.held}  # by this job
        self._passes = passes(state, ask.job)
        self._queues: dict[bool, NodeQueue] = {}  # by whether it preempts
        # By the same and a node: the rest of the class that the node stands for.
        self._behind: dict[tuple[bool, str], Iterator[str]] = {}
        self._refresh_classes()

    def _refresh_classes(self) -> None:
        self._state.classes.refresh()

    def best(self, previous: Alloc | None) -> Choice | None:
        """First the node of a sticky disk, then all nodes, then with preemption."""
        choose = self._choose
        sticky = sticky_node(self.ask.group, previous) if previous else None
        if previous or self._penalised:
            penalised = penalty_nodes(previous)
            self.changed |= penalised ^ self._penalised
            self.changed.update(filter(None, [sticky]))
            self._penalised = penalised
        self._catch_up()
        for preempting in self._passes:
            queue = self._queues.get(preempting) or self._build_queue(preempting)
            if sticky and not preempting and queue.score(sticky) is not None:
                name = choose("node", [sticky]) if choose else sticky
            elif (best := queue.best()) is None:
                continue
            elif choose is None:
                return self._state.nodes[best[1]], -best[0], preempting
            else:
                name = choose("node", queue.in_order())
            return self._state.nodes[name], queue.score(name) or 0, preempting
        return None

    def _catch_up(self) -> None:
        """Score the changed nodes again."""
        self._singled_out |= self.changed
        for name in self.changed:
            host = self._state.nodes.get(name)  # an earlier failure's node may be gone
            if host and (self._spreads.used or self._properties.used):
                self._recount(host.node)
            for preempting, queue in self._queues.items():
                if (rest := self._behind.pop((preempting, name), None)) is not None:
                    self._add_next(preempting, rest, queue.positions[name])
                queue.discard(name)
                self._add(preempting, name)
        self.changed.clear()

    def _recount(self, node: Node) -> None:
        spreads, properties = self._spreads, self._properties
        spreads.recount(node)
        properties.recount(node)
        was, self._extremes = self._extremes, self.ask.preferences.extremes(spreads.used)
        values = spreads.values(node) + properties.values(node)
        for queue in self._queues.values():
            queue.invalidate(values if was == self._extremes else None)

    def _boost_of(self, bucket: Bucket) -> int | None:
        if bucket.properties and not self._properties.admits(bucket.properties, self.ask.limits):
            return None
        if not bucket.spreads:
            return 0
        return self.ask.preferences.spread(bucket.spreads, self._spreads.used, self._extremes)

    def _build_queue(self, preempting: bool) -> NodeQueue:
        queue = self._queues[preempting] = NodeQueue(self._boost_of)
        for name in self._singled_out:
            self._add(preempting, name)
        for members in self._classes(preempting):
            self._add_next(preempting, iter(members), None)
        return queue

    def _classes(self, preempting: bool) -> Iterable[Iterable[str]]:
        """The state's classes, split further by this job's own allocations or by the victims."""
        state = self._state
        if self.ask.tells_nodes_apart or self._choose:
            return ([name] for name in state.nodes)
        alike: dict[Hashable, list[str]] = {}
        for name in sorted(state.classes.key_of if preempting else self._occupied):
            alike.setdefault(self._class_key(name, preempting), []).append(name)
        if preempting:
            return alike.values()
        others = (filterfalse(self._occupied.__contains__, it) for it in state.classes.members())
        return chain(alike.values(), others)

    def _class_key(self, name: str, preempting: bool) -> Hashable:
        """Equal for nodes that score alike, and on which evictions would leave the same room."""
        host, key = self._state.nodes[name], self._state.classes.key_of.get(name)
        if not preempting:
            return key, self._job_state.held.get((self.ask.group.name, name))
        if name in self._occupied or not self.ask.needs_only_amounts(host):
            return name
        ranked = sorted([(it.job.priority, it.id, it.grant) for it in host.holders.values()])
        # Equal grants mostly share their tasks, and comparing those would cost more than it saves.
        return key, tuple([(priority, id(it.tasks), it.disk_mb) for priority, _, it in ranked])

    def samples(self) -> Iterable[NodeState]:
        """Nodes that between them show every reason for a refusal."""
        ask, found = self.ask, dict[Hashable, NodeState]()
        for name, host in self._state.nodes.items():
            alone = ask.tells_nodes_apart or name in self._singled_out
            if alone or not ask.needs_only_amounts(host):
                found[name] = host
            elif name in self._occupied:
                found[self._class_key(name, False)] = host
            else:
                found[self._state.classes.key_of.get(name)] = host
        return found.values()

    def _add_next(
        self, preempting: bool, members: Iterator[str], position: tuple[Bucket, int] | None
    ) -> None:
        """Queue the next member of a class that fits. `position` is that of the last one."""
        for name in members:
            if name in self._singled_out:
                continue
            if position and self.ask.needs_only_amounts(self._state.nodes[name]):
                self._queues[preempting].add(name, *position)
            elif lack := self._add(preempting, name):
                if lack == "ports":  # the one thing that members differ in
                    continue
                return
            self._behind[preempting, name] = members
            return

    def _add(self, preempting: bool, name: str) -> str | None:
        """Score a node and queue it, or say what kept it out."""
        ask, host = self.ask, self._state.nodes.get(name)
        if not (host and is_candidate(ask, host.node)):
            return "unsuitable"
        if self._mounts and not self._mounts.admits(host):
            return "volumes"
        if ask.host_scopes and not is_host_free(ask, self._job_state.held, name):
            return "distinct"
        terms = score_terms(self._state, self._job_state, ask, host, preempting, self._penalised)
        if isinstance(terms, str):
            return terms
        spreads, properties = self._spreads.values(host.node), self._properties.values(host.node)
        self._queues[preempting].add(name, Bucket(len(terms), spreads, properties), sum(terms))
        return None


Rank = Callable[[State, JobState, TaskGroup, int, Choose | None], Ranking]
