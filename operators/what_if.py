"""`allocheck what-if`: what a change or a failure would do to a cluster, once all has settled."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from allocheck.nomad.inputs.capture import Capture
from allocheck.operators import doubts
from allocheck.operators.remedies import GroupKey, Remedies, Remedy
from allocheck.operators.settling import settle
from allocheck.operators.simulation import Earlier
from allocheck.operators.survey import Reason, Survey
from allocheck.operators.trials import seed_of, simulation_of
from allocheck.spec.model import Alloc, Cluster, Node
from allocheck.spec.model import events as ev
from allocheck.spec.preemption.priorities import outranks

_SMALL = 100  # nodes


@dataclass(frozen=True)
class Preparation:
    """What comes before every loss."""

    added: tuple[Node, ...] = ()
    events: tuple[ev.JobChange, ...] = ()


@dataclass(frozen=True)
class Loss:
    title: str
    lost: tuple[str, ...] = ()  # these nodes are lost, and these drained, all at once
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
    moves: list[Move]  # of the first such run, as is the rest
    why: dict[str, list[Reason]] = field(default_factory=dict)  # by each of `unplaced`
    # On a large cluster, None if an earlier run stranded as much.
    remedies: list[Remedy] | None = None

    @property
    def stranded(self) -> int:
        return sum(self.unplaced.values())


@dataclass
class Case:
    loss: Loss
    outcomes: list[Outcome] = field(default_factory=list)  # the most frequent first
    doubts: dict[str, None] = field(default_factory=dict)

    @property
    def strands(self) -> bool:
        return any(it.unplaced for it in self.outcomes)


class WhatIf:
    """Tries losses on one cluster. A run prepares it once, and tries each loss from there."""

    def __init__(self, capture: Capture, preparation: Preparation) -> None:
        self._capture, self._preparation = capture, preparation
        self._simulation = simulation_of(capture)
        # What is under way would end anyway, and is no effect of a change.
        self._simulation.advance(ev.ConfirmStop())
        self._state = self._simulation.state
        self._short = {key: self._simulation.shortfall(key) for key in self._state.jobs}

    @property
    def allocs(self) -> int:
        return len(self._state.allocs)

    def cases(
        self, losses: Sequence[Loss], runs: int, seed: int, tick: Callable[[], None] = lambda: None
    ) -> list[Case]:
        """`tick` is called after each run of each loss."""
        simulation, cases = self._simulation, [Case(it) for it in losses]
        # On a large cluster, finding the best of all nodes is slow, and nothing that Nomad does.
        first = int(len(self._state.nodes) > _SMALL)
        for run in range(first, first + runs):
            with simulation.trial(seed_of(seed, run)) as prepared:
                simulation.join(self._preparation.added)
                for event in self._preparation.events:
                    settle(simulation, prepared)
                    simulation.advance(event)
                settle(simulation, prepared)
                for case in cases:
                    with simulation.trial(seed_of(seed, run)) as earlier:
                        simulation.take_away(case.loss.lost, case.loss.drained)
                        settle(simulation, earlier)
                        self._record(case, earlier)
                    tick()
        for case in cases:
            case.outcomes.sort(key=lambda it: (-it.runs, -it.stranded))
        return cases

    def _record(self, case: Case, earlier: Earlier) -> None:
        pairs = [(old, self._state.allocs[key]) for key, old in earlier.items()]
        touched = {new.job.id for _, new in pairs}.union(
            map(ev.job_id_of, self._preparation.events)
        )
        stranded = self._stranded(touched)
        unplaced = {".".join(key): count for key, count in stranded.items()}
        evicted = [new for old, new in pairs if new.desired == "evict" and (not old or old.live)]
        preempted = dict(Counter(sorted(f"{it.job.id}.{it.group}" for it in evicted)))
        case.doubts |= dict.fromkeys(self._doubts(earlier, touched, stranded))
        for number, old in enumerate(case.outcomes):
            if (old.unplaced, old.preempted) == (unplaced, preempted):
                case.outcomes[number] = replace(old, runs=old.runs + 1)
                return
        ended = [old for old, new in pairs if old and old.live and not new.live]
        begun = [new for old, new in pairs if old is None and new.live]
        is_worst = all(it.stranded < sum(unplaced.values()) for it in case.outcomes)
        remedies = None
        if is_worst or len(self._state.nodes) <= _SMALL:
            remedies = list(Remedies(self._simulation, lambda: self._stranded(touched)).find())
        moves, why = _moves(ended, begun), self._why(stranded)
        case.outcomes.append(Outcome(1, unplaced, preempted, moves, why, remedies))

    def _stranded(self, touched: set[str]) -> dict[GroupKey, int]:
        return {
            (job_id, group): more
            for job_id in sorted(touched | self._state.blocked)
            for group, short in self._simulation.shortfall(job_id).items()
            if (more := short - self._short.get(job_id, {}).get(group, 0)) > 0
        }

    def _why(self, stranded: dict[GroupKey, int]) -> dict[str, list[Reason]]:
        if not stranded:
            return {}
        state = self._state
        nodes = {name: it.node for name, it in state.nodes.items()}
        jobs = {key: it.job for key, it in state.jobs.items() if it.job}
        now = Cluster(nodes, jobs, state.allocs, state.preemption, csi_volumes=state.csi_volumes)
        survey, asks = Survey(now), (state.jobs[job].groups[group] for job, group in stranded)
        return {
            f"{it.job.id}.{it.group.name}": survey.reasons(it.job, it.group, nodes.values())
            for it in asks
        }

    def _doubts(
        self, earlier: Earlier, touched: set[str], stranded: dict[GroupKey, int]
    ) -> Iterator[str]:
        capture, state = self._capture, self._state
        yield from doubts.of_jobs(capture, touched)
        yield from doubts.of_neighbours(capture, self._simulation, earlier)
        waiting = [job for key in {it for it, _ in stranded} if (job := state.jobs[key].job)]
        if any(doubts.is_contested(capture, it) for it in waiting):
            yield doubts.CONTESTED
        if waiting and doubts.assumes_settings(capture):
            lowest = min(it.job.priority for it in state.jobs.values() if it.job)
            if any(
                it.type not in state.preemption and outranks(it.priority, lowest) for it in waiting
            ):
                yield doubts.PREEMPTION_UNKNOWN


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
