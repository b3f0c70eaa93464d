"""One evaluation of one job: the stops, updates and placements that both schedulers make."""

from collections.abc import Iterable, Iterator
from typing import Literal, TypeVar

from allocheck.impl.alloc_table import Rows
from allocheck.impl.batch import best_nodes, is_plain
from allocheck.impl.charges import TaskGrants, charge
from allocheck.impl.node_state import NodeState
from allocheck.impl.ranking import Rank, Ranking
from allocheck.impl.selection import make_room, permitted, try_node
from allocheck.impl.state import State
from allocheck.impl.task_group import TaskGroup, restart_fields
from allocheck.spec.model import Alloc, Attempt, Grant, Group, Job, alloc_id, replace
from allocheck.spec.model.choices import Choose
from allocheck.spec.model.constants import LEAST_KILL_TIMEOUT_S

_Work = TypeVar("_Work")
_BLANK = Alloc("", Job("", ()), "", 0, "", Grant((), 0))  # copying it is four times as fast


class Evaluation:
    """It makes no plan, but writes straight to the state. A dry run wraps it in a transaction."""

    def __init__(
        self, state: State, job_id: str, choose: Choose | None, rank: Rank = Ranking
    ) -> None:
        self.state, self.job_state, self.choose = state, state.jobs[job_id], choose
        self._rank = rank
        self.allocs = self.job_state.allocs
        self.commit = state.commits + 1
        self.unplaced: dict[str, frozenset[str]] = {}  # by group: what the nodes were short of
        self.fresh: dict[str, None] = {}  # the allocations that it placed or updated
        self.freed = False  # an update in place lowered a charge
        self.evicted_jobs: set[str] = set()
        # What it stops is free to it at once, but holds its resources again after `finish`.
        self._vacated: dict[str, None] = {}
        self._ranking: Ranking | None = None

    def finish(self) -> None:
        for vacated in self._vacated:
            self.state.occupy(self.state.allocs[vacated])
        self.state.journal.assign(self.state, "commits", self.commit)

    def stop(self, alloc: Alloc) -> None:
        if alloc.holds:
            self.state.vacate(alloc)
            self.state.journal.put(self._vacated, alloc.id, None)
            if self._ranking:
                self._ranking.changed.add(alloc.node)
        self._mark(alloc, "stop")

    def stop_all(self, rows: Rows) -> None:
        for alloc in self.allocs.select(rows & self.allocs.desired["run"]):
            self.stop(alloc)

    def evict(self, victim: Alloc) -> None:
        """`make_room` has vacated it already."""
        self.state.journal.put(self._vacated, victim.id, None)
        if victim.live:
            self._mark(victim, "evict")
            self.evicted_jobs.add(victim.job.id)

    def lose(self, rows: Rows) -> None:
        """No client will confirm these stops, so their resources are free for good."""
        for alloc in self.allocs.select(rows):
            if alloc.id in self._vacated:  # it has just lost a reconnect
                self.state.journal.drop(self._vacated, alloc.id)
            else:
                self.state.vacate(alloc)
            self._mark(replace(alloc, client="lost"), "stop")
            wait_s = stops_itself(alloc)
            if wait_s and alloc.desired == "run" and alloc.group in self.job_state.groups:
                at_s = self.state.now_s + wait_s
                self.state.write(replace(self.state.allocs[alloc.id], follow_up_at_s=at_s))

    def _on_unreachable_nodes(self, rows: Rows) -> list[Alloc]:
        nodes = self.state.unreachable
        return [it for it in self.allocs.select(rows) if it.node in nodes] if nodes else []

    def mark_unknown(self) -> None:
        """Turn unknown what runs on a disconnected node, where that is allowed."""
        state, allocs = self.state, self.allocs
        for alloc in self._on_unreachable_nodes(allocs.client["running"] & allocs.desired["run"]):
            allowed = alloc.ask.disconnect.lost_after_s or alloc.job.per_node
            if allowed and state.nodes[alloc.node].node.status == "disconnected":
                unknown = replace(alloc, client="unknown", failed_at_s=state.now_s)
                state.write(replace(unknown, was_unknown=True))

    def lost(self) -> Rows:
        stranded = self._on_unreachable_nodes(self.allocs.holding)
        return self.allocs.rows_of(filter(self.is_lost, stranded)) if stranded else 0

    def is_lost(self, alloc: Alloc) -> bool:
        """Of one that holds a grant: whether its node has been silent for too long."""
        status = self.state.nodes[alloc.node].node.status
        if status != "disconnected" or alloc.desired != "run":
            return status == "down"
        if alloc.client != "unknown":
            return not alloc.job.per_node
        return self.state.now_s - (alloc.failed_at_s or 0) >= alloc.ask.disconnect.lost_after_s

    def _mark(self, alloc: Alloc, desired: Literal["stop", "evict"]) -> None:
        if alloc.desired == "run":
            alloc = replace(alloc, desired=desired, stopped_in=self.commit, follow_up_at_s=None)
        self.state.write(alloc)

    def update_in_place(self, ask: TaskGroup, alloc: Alloc) -> bool:
        """Try the new version on the allocation's own resources, and update it if that works."""
        state, host = self.state, self.state.nodes[alloc.node]
        if restart_fields(alloc.ask) != ask.restart_fields:
            return False
        with state.journal.transaction():
            for holder in list(host.holders.values()):
                if holder.id == alloc.id or not holder.live:
                    state.vacate(holder)
            phases = {task.name: task.lifecycle for task in ask.group.tasks}
            tasks = tuple(replace(it, lifecycle=phases[it.name]) for it in alloc.grant.tasks)
            was, becomes = charge(alloc.grant.tasks), charge(tasks)
            if was == becomes:  # then workloads are no bar either
                for workload in host.node.workloads.values():
                    host.ledger(workload.resource).remove(state.journal, workload)
            self._mark(alloc, "stop")
            if not permitted(state, self.job_state, ask, alloc.index, [host], in_place=True):
                return False
            kept = reserve_again(host, ask.group, tasks)
            if kept is None or not _may_claim_ports(host, alloc, ask):
                return False
        updated = replace(alloc, job=ask.job, grant=replace(alloc.grant, tasks=kept))
        state.vacate(alloc)
        state.write(updated)
        state.occupy(updated)
        self.fresh[alloc.id] = None
        self.freed = self.freed or becomes[0] < was[0] or becomes[1] < was[1]
        return True

    def place_batch(self, ask: TaskGroup, indexes: Iterator[int]) -> int:
        """Place allocations that replace none, for as long as their nodes are quickly told. Gives
        how many that was, and has taken as many of the indexes."""
        if self._rank is not Ranking or self.choose or not is_plain(ask):
            return 0
        self._ranking = None  # which would miss these placements, and the classes' refresh
        state, batch = self.state, list[Alloc]()
        hosts = best_nodes(state, self.job_state, ask)
        for (host, score), index in zip(hosts, indexes, strict=False):
            grant = take_grant(ask, host, None, state.oversubscription)
            batch.append(alloc := self._new(ask, index, host, grant, score))
            state.occupy(alloc, reserved=True)
        state.write_batch(batch)
        return len(batch)

    def place(
        self,
        ask: TaskGroup,
        index: int,
        only: NodeState | None,
        previous: Alloc | None,
        history: tuple[Attempt, ...] = (),
        canary: bool = False,
    ) -> bool:
        """Place on the best of all nodes, or on the `only` one, which is permitted already."""
        state, choose = self.state, self.choose
        if only:
            best = try_node(state, self.job_state, ask, only, previous)
            if best and choose:
                choose("node", [only.node.name])  # keeps step with the reference's choices
            tried = [only]
        else:
            # What a volume allows depends on the index, and on each earlier placement.
            if self._ranking is None or self._ranking.ask is not ask or ask.group.volumes:
                self._ranking = self._rank(state, self.job_state, ask, index, choose)
            if best := self._ranking.best(previous):
                self._ranking.changed.add(best[0].node.name)
            tried = [] if best else self.feasible(ask, index, self._ranking.samples())
        if best is None:
            self.refuse(ask, tried)
            return False
        host, score, preempting = best
        victims = (make_room(state, ask, host, choose) or []) if preempting else []
        grant = take_grant(ask, host, choose, state.oversubscription)
        for victim in victims:
            self.evict(victim)
        alloc = self._new(ask, index, host, grant, score)
        if previous or victims or canary:
            alloc = replace(
                alloc,
                previous=previous.id if previous else None,
                victims=tuple(sorted([victim.id for victim in victims])),
                attempts=history,
                canary=canary,
            )
        state.write(alloc)
        state.occupy(alloc, reserved=True)
        return True

    def _new(self, ask: TaskGroup, index: int, host: NodeState, grant: Grant, score: int) -> Alloc:
        job, group, node = ask.job, ask.group.name, host.node.name
        serial = len(self.job_state.placed.get((node, group, index), ()))
        alloc = replace(
            _BLANK,
            id=alloc_id(job.id, group, index, node, serial),
            job=job,
            group=group,
            index=index,
            node=node,
            grant=grant,
            placed_in=self.commit,
            score=score if ask.group.disconnect.lost_after_s else 0,
        )
        self.fresh[alloc.id] = None
        return alloc

    def refuse(self, ask: TaskGroup, hosts: list[NodeState]) -> None:
        """Note that the group could not be placed, and what these nodes were short of."""
        reasons = filter(None, (host.shortage(ask.group, ask.ports) for host in hosts))
        earlier = self.unplaced.get(ask.group.name, frozenset())
        self.unplaced[ask.group.name] = earlier.union(reasons)

    def feasible(self, ask: TaskGroup, index: int, hosts: Iterable[NodeState]) -> list[NodeState]:
        """The nodes that could take the group if they had room."""
        ready = (host for host in hosts if host.node.takes_work)
        return permitted(self.state, self.job_state, ask, index, ready, in_place=False)

    def in_turn(self, work: dict[str, list[_Work]]) -> Iterator[tuple[TaskGroup, list[_Work]]]:
        """Each group that has work, in the chosen order."""
        waiting = sorted(name for name, items in work.items() if items)
        while waiting:
            name = self.choose("group", tuple(waiting)) if self.choose else waiting[0]
            waiting.remove(name)
            yield self.job_state.groups[name], work[name]


def stops_itself(alloc: Alloc) -> int:
    """The seconds in which a client that is cut off stops and kills it, or 0."""
    group = alloc.ask
    kill_s = max([LEAST_KILL_TIMEOUT_S] + [task.kill_timeout_s for task in group.tasks])
    return (
        group.disconnect.stop_on_client_after_s and group.disconnect.stop_on_client_after_s + kill_s
    )


def take_grant(
    ask: TaskGroup, host: NodeState, choose: Choose | None, oversubscribe: bool
) -> Grant:
    """Reserve for good, on a node that is known to have room."""
    grant = host.reserve(ask.group, ask.ports, choose, ask.task_grants)
    if isinstance(grant, str):
        raise RuntimeError(f"{host.node.name} refused what its trial accepted")
    if not oversubscribe:
        return grant
    limits = {task.name: task.memory_max_mb for task in ask.group.tasks}
    tasks = tuple(replace(it, memory_max_mb=limits[it.name]) for it in grant.tasks)
    return replace(grant, tasks=tasks)


def reserve_again(host: NodeState, group: Group, tasks: TaskGrants) -> TaskGrants | None:
    """For an update in place: the tasks keep their cores and devices, if the amounts still fit."""
    return None if host.reserve_amounts(tasks, group.disk_mb) else tasks


def _may_claim_ports(host: NodeState, alloc: Alloc, ask: TaskGroup) -> bool:
    """A port that it has shared so far must be free of everyone else, and of its own others."""
    shared = {port.label for port in alloc.ask.ports if port.ignore_collision}
    claimed = shared.difference(port.label for port in ask.ports if port.ignore_collision)
    places = [(port.address, port.number) for port in alloc.grant.ports]
    owned = {(it.address, it.number) for it in alloc.grant.ports if it.label not in shared}
    return all(
        place in owned or (host.ports[place[0]].is_free(place[1]) and places.count(place) == 1)
        for place, port in zip(places, alloc.grant.ports, strict=True)
        if port.label in claimed
    )
