"""`allocheck what-if`: what a change or a failure would do to a cluster, once all has settled."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from allocheck.nomad.inputs.capture import Capture
from allocheck.operators.trials import choices, simulation_of
from allocheck.spec.model import Alloc
from allocheck.spec.model import events as ev

# By ID, each allocation that a trial has written, as it was before; None for a new one.
_Earlier = Mapping[str, Alloc | None]


@dataclass(frozen=True)
class Change:
    title: str
    events: tuple[ev.Event, ...] = ()  # these come first
    lost: tuple[str, ...] = ()  # then these nodes are lost, and these drained, all at once
    drained: tuple[str, ...] = ()


@dataclass(frozen=True)
class Move:
    """An allocation's way from one node to another."""

    name: str
    origin: str | None  # None for one that is new
    destination: str | None  # None for one that ends


@dataclass(frozen=True)
class Outcome:
    """Runs that leave the same work unplaced, and evict the same, are one outcome."""

    runs: int
    unplaced: dict[str, int]  # by job and group: how many more are missing than before
    preempted: dict[str, int]
    moves: list[Move]  # of the first such run


class WhatIf:
    """Tries changes on one cluster. Each run of each change starts from the cluster as it was."""

    def __init__(self, capture: Capture, runs: int, seed: int) -> None:
        self._simulation, self._runs, self._seed = simulation_of(capture), runs, seed
        # What is under way would end anyway, and is no effect of a change.
        self._simulation.advance(ev.ConfirmStop())
        self._state = self._simulation.state
        self._short = {key: self._simulation.shortfall(key) for key in self._state.jobs}

    def outcomes(self, change: Change) -> list[Outcome]:
        """The most frequent first."""
        found: dict[str, Outcome] = {}
        for run in range(self._runs):
            with self._simulation.trial(choices(self._seed, run)) as earlier:
                for event in change.events:
                    self._simulation.advance(event)
                    self._settle(earlier)
                self._simulation.take_away(change.lost, change.drained)
                self._settle(earlier)
                new = self._outcome(earlier, change)
            old = found.get(key := repr((new.unplaced, new.preempted)))
            found[key] = replace(old, runs=old.runs + 1) if old else new
        return sorted(found.values(), key=lambda it: -it.runs)

    def _settle(self, earlier: _Earlier) -> None:
        """Clients confirm every stop and find all healthy, and operators promote canaries."""
        told: set[tuple[str, bool]] = set()
        while events := list(self._answers(earlier, told)):
            for event in events:
                self._simulation.advance(event)

    def _answers(self, earlier: _Earlier, told: set[tuple[str, bool]]) -> Iterator[ev.Event]:
        """What clients and operators would say next. `told` has what they have said already."""
        state = self._state
        written = (state.allocs[key] for key in earlier)
        new = [it for it in written if it.holds and (it.id, it.live) not in told]
        told.update((it.id, it.live) for it in new)
        if stopping := tuple(it.address for it in new if not it.live):
            yield ev.ConfirmStop(stopping)
        if starting := tuple(it.address for it in new if it.live and it.deployment):
            yield ev.ReportHealth(starting)
        for deployment in () if new else map(state.deployments.__getitem__, state.deploying):
            waiting = [it for it in deployment.groups.values() if it.canarying]
            ours = any(state.allocs[key].deployment == deployment.id for key in earlier)
            if ours and waiting and all(it.healthy >= it.canaries for it in waiting):
                yield ev.Promote(deployment.job)
                return  # which may end other deployments

    def _outcome(self, earlier: _Earlier, change: Change) -> Outcome:
        state = self._state
        pairs = [(old, state.allocs[key]) for key, old in earlier.items()]
        jobs = {new.job.id for _, new in pairs} | state.blocked
        jobs.update(ev.job_id_of(it) for it in change.events if isinstance(it, ev.JobChange))
        unplaced = {
            f"{job_id}.{group}": more
            for job_id in sorted(jobs)
            for group, short in self._simulation.shortfall(job_id).items()
            if (more := short - self._short.get(job_id, {}).get(group, 0)) > 0
        }
        evicted = [new for old, new in pairs if new.desired == "evict" and (not old or old.live)]
        preempted = Counter(sorted(f"{it.job.id}.{it.group}" for it in evicted))
        ended = [old for old, new in pairs if old and old.live and not new.live]
        begun = [new for old, new in pairs if old is None and new.live]
        return Outcome(1, unplaced, dict(preempted), _moves(ended, begun))


def _moves(ended: Sequence[Alloc], begun: Sequence[Alloc]) -> list[Move]:
    """Pair each allocation that began with one of its name that ended."""

    def key(alloc: Alloc) -> str:
        return alloc.address if alloc.job.per_node else alloc.name

    origins: dict[str, list[Alloc]] = {}
    for alloc in ended:
        origins.setdefault(key(alloc), []).append(alloc)
    moves = [
        Move(it.name, origins[key(it)].pop().node if origins.get(key(it)) else None, it.node)
        for it in begun
    ]
    moves += [Move(it.name, it.node, None) for left in origins.values() for it in left]
    return sorted(moves, key=lambda move: (move.name, move.origin or "", move.destination or ""))
