"""The implementation, started from a given cluster, on which changes are tried and taken back."""

import random
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import islice

from allocheck.impl.evaluation import Evaluation
from allocheck.impl.node_state import NodeState
from allocheck.impl.sampling import Sampling
from allocheck.impl.scheduler import Implementation
from allocheck.impl.state import State
from allocheck.spec.model import Alloc, Cluster, Draining, JobSpec, Node, replace
from allocheck.spec.model.choices import ChoiceKind, Choose, Option
from allocheck.spec.model.events import RunJob, Wait

# By ID, each allocation that a trial has written, as it was before; None for a new one.
Earlier = dict[str, Alloc | None]
_MOST_OPTIONS, _MOST_PORTS = 8, 2  # to pick among; ports are slow to list, and much alike


class _Recording(State):
    """A state that notes, during a trial, what each allocation was before its first write."""

    earlier: Earlier | None = None

    def write(self, alloc: Alloc) -> None:
        if self.earlier is not None:
            self.earlier.setdefault(alloc.id, self.allocs.get(alloc.id))
        super().write(alloc)


class Simulation(Implementation):
    state: _Recording

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster.release)
        self.state = state = _Recording(cluster.release)
        self._draw: random.Random | None = None
        self._hosts: list[NodeState] | None = None  # in the order in which a random run tries them
        for name in (
            "preemption",
            "now_s",
            "commits",
            "algorithm",
            "oversubscription",
            "node_limit",
        ):
            setattr(state, name, getattr(cluster, name))
        state.blocked = set(cluster.blocked & cluster.jobs.keys())
        state.csi_volumes = dict(cluster.csi_volumes)
        for node in cluster.nodes.values():
            state.store_node(node)
        for job_id in {*cluster.jobs, *(alloc.job.id for alloc in cluster.allocs.values())}:
            state.store_job(job_id, cluster.jobs.get(job_id))
        for deployment in cluster.deployments.values():
            if deployment.job in cluster.jobs:
                state.store_deployment(deployment)
        for alloc in cluster.allocs.values():
            # A node's address can change while an allocation holds a port of the old one.
            pools, grant = state.nodes[alloc.node].ports, alloc.grant
            if any(port.address not in pools for port in grant.ports):
                ports = tuple(port for port in grant.ports if port.address in pools)
                alloc = replace(alloc, grant=replace(grant, ports=ports))
            state.write(alloc)
            if alloc.holds:
                state.occupy(alloc)
        state.classes.refresh()

    @contextmanager
    def trial(self, seed: str | None = None) -> Iterator[Earlier]:
        """Gives, as it grows, what each allocation that was written was before the outermost trial.
        With a `seed`, its choices are made at random; with none, as those of the trial around it
        are, or else canonically. No purge may be tried."""
        state, outer = self.state, (self._draw, self._given_choose, self._hosts)
        kept = {name: set(getattr(state, name)) for name in ("blocked", "draining", "unreachable")}
        fixed = {
            name: getattr(state, name) for name in ("commits", "now_s", "preemption", "earlier")
        }
        state.earlier = dict(state.earlier or {})
        if seed is not None:
            self._draw, self._hosts = random.Random(seed), None
            self._given_choose = partial(_at_random, self._draw)
        try:
            with state.journal.transaction():
                yield state.earlier
        finally:
            vars(state).update(kept, **fixed, queue=[])
            state.classes.refresh()
            self._draw, self._given_choose, self._hosts = outer

    def new_evaluation(self, job_id: str, choose: Choose | None) -> Evaluation:
        if self._draw is None:
            return super().new_evaluation(job_id, choose)
        if self._hosts is None:
            self._hosts = [it for it in self.state.nodes.values() if it.node.takes_work]
            self._draw.shuffle(self._hosts)
        return Evaluation(self.state, job_id, choose, partial(Sampling, self._hosts, self._draw))

    def join(
        self, nodes: Sequence[Node], *, alone: bool = False, first: Iterable[str] = ()
    ) -> None:
        """With `alone`, in a trial with a seed, work is placed on no other node from then on.
        System jobs get to the nodes before other blocked jobs do, and so do those in `first`."""
        state = self.state
        for node in nodes:
            state.store_node(node)
        self._hosts = [state.nodes[it.name] for it in nodes] if alone else None
        for jobs in ([*state.system_jobs, *first], state.blocked) if nodes else ():
            state.enqueue(jobs)
            self.advance(Wait(0))

    def plan(self, job: JobSpec) -> set[str]:
        """Register a job and evaluate it, and nothing else. Gives the groups that were refused."""
        self.state.commits += 1
        return set(self.submit(RunJob(job), self._given_choose))

    def take_away(self, lost: Iterable[str], drained: Iterable[str]) -> None:
        """All at once, and for good: past any `lost_after` or `stop_on_client_after`, and at the
        drains' deadline."""
        state = self.state
        for name in drained:
            node = state.nodes[name].node
            state.store_node(replace(node, drain=Draining(state.now_s), eligible=False))
        for host in map(state.nodes.__getitem__, lost):
            state.store_node(replace(host.node, status="down"))
            state.enqueue(alloc.job.id for alloc in host.holders.values())
        self._hosts = None
        self.advance(Wait(0))
        written = map(state.allocs.__getitem__, state.earlier or ())
        timers = (it.follow_up_at_s or 0 for it in written if it.client == "lost")
        if (wait_s := max(timers, default=0) - state.now_s) > 0:
            self.advance(Wait(wait_s))

    def room_for(self, job_id: str, group: str, most: int) -> int:
        """How many more of a group can be placed with no eviction. Call it within a trial."""
        state = self.state
        run, ask = Evaluation(state, job_id, None), state.jobs[job_id].groups[group]
        with state.journal.transaction():
            state.journal.assign(state, "preemption", frozenset())
            indexes = enumerate(range(ask.group.count, ask.group.count + most))
            return next((n for n, index in indexes if not run.place(ask, index, None, None)), most)

    def shortfall(self, job_id: str) -> dict[str, int]:
        """By group, how many allocations it wants and does not have."""
        state, job_state, short = self.state, self.state.jobs[job_id], {}
        for name, ask in job_state.groups.items():
            job, allocs = ask.job, job_state.allocs
            current = allocs.group[name] & allocs.version[job.version] & allocs.desired["run"]
            runs_once = job.type in ("batch", "sysbatch")
            done = allocs.select(current & allocs.client["complete"]) if runs_once else []
            if not job.per_node:
                short[name] = max(0, ask.group.count - job_state.live_count(name) - len(done))
            elif job_id in state.blocked:
                hosts = Evaluation(state, job_id, None).feasible(ask, 0, state.nodes.values())
                served = {node for group, node in job_state.live if group == name}
                served.update(alloc.node for alloc in done)
                short[name] = sum(host.node.name not in served for host in hosts)
        return short


def _at_random(draw: random.Random, kind: ChoiceKind, options: Iterable[Option]) -> Option:
    offered = list(islice(options, _MOST_PORTS if kind == "port" else _MOST_OPTIONS))
    return offered[0] if kind == "evaluation" and draw.random() < 0.5 else draw.choice(offered)
