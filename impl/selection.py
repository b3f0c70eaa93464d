"""Judging one node for an allocation, and choosing victims on it, by trial reservations."""

from collections.abc import Container, Iterable
from operator import attrgetter

from allocheck.impl.node_state import Amounts, NodeState
from allocheck.impl.predicates import affinity_for
from allocheck.impl.property_counts import PropertyCounts
from allocheck.impl.state import JobState, State
from allocheck.impl.task_group import TaskGroup
from allocheck.impl.volumes import Mounts
from allocheck.spec.model import Algorithm, Alloc, Job
from allocheck.spec.model.choices import Choose
from allocheck.spec.model.constants import PRIORITY_GAP, SCORE_ONE, SHARE_STEPS, TEN_TO_THE

Choice = tuple[NodeState, int, bool]  # with its score, and whether it takes evictions
_VICTIM_ORDER = attrgetter("job.priority", "id")


def permitted(
    state: State,
    job_state: JobState,
    ask: TaskGroup,
    index: int,
    hosts: Iterable[NodeState],
    *,
    in_place: bool,
) -> list[NodeState]:
    """The nodes that pass constraints, volumes and distinctness. To an update in place, an
    allocation that is stopping is no bar."""
    occupied = job_state.live if in_place else job_state.held
    hosts = [it for it in hosts if ask.suits(it.node) and is_host_free(ask, occupied, it.node.name)]
    if ask.group.volumes:
        hosts = list(filter(Mounts(state, job_state, ask, index).admits, hosts))
    if not ask.properties:
        return hosts
    counts = PropertyCounts(state, job_state, ask.properties)
    return [host for host in hosts if counts.admits(counts.values(host.node), ask.limits)]


def is_host_free(ask: TaskGroup, occupied: Container[tuple[str | None, str]], name: str) -> bool:
    """Whether `distinct_hosts` allows the node."""
    return not any((scope, name) in occupied for scope in ask.host_scopes)


def passes(state: State, job: Job) -> tuple[bool, ...]:
    """For each pass over the nodes, whether it preempts."""
    return (False, True) if job.type in state.preemption else (False,)


def penalty_nodes(previous: Alloc | None) -> frozenset[str]:
    """The nodes on which the allocation's ancestors failed."""
    if previous is None:
        return frozenset()
    own = [previous.node] if previous.client == "failed" else []
    return frozenset(own + [attempt.failed_on for attempt in previous.attempts])


def score_terms(
    state: State,
    job_state: JobState,
    ask: TaskGroup,
    host: NodeState,
    preempting: bool,
    penalised: Container[str],
) -> list[int] | str:
    """The terms of the node's score, all but the spread; or what it is short of."""
    amounts = host.left_after(ask.amounts)
    plainly_fits = min(amounts) >= 0 and ask.needs_only_amounts(host)
    left = amounts if plainly_fits else trial_fit(state, ask, host, preempting)
    if isinstance(left, str):
        return left
    terms, node = [fit_score(state.algorithm, host, left[0], left[1])], host.node
    if ask.device_weights:
        terms.append(device_affinity(state, ask, host, preempting))
    if siblings := job_state.held.get((ask.group.name, node.name)):
        terms.append(SCORE_ONE * (-1 - siblings) // (ask.group.count or 1))
    if node.name in penalised:
        terms.append(-SCORE_ONE)
    if (affinity := ask.preferences.affinity(node)) is not None:
        terms.append(affinity)
    return terms


def trial_fit(state: State, ask: TaskGroup, host: NodeState, preempting: bool) -> Amounts | str:
    """Reserve, see what is left or what ran short, and roll back."""
    with state.journal.transaction():
        if preempting and make_room(state, ask, host, None) is None:
            return "victims"
        if isinstance(lack := host.reserve(ask.group, ask.ports, None), str):
            return lack
        return host.left_after((0, 0, 0))


def device_affinity(state: State, ask: TaskGroup, host: NodeState, preempting: bool) -> int:
    """Of the models that the group would get, on a node that can take it."""
    with state.journal.transaction():
        if preempting:
            make_room(state, ask, host, None)
        grant = host.reserve(ask.group, ask.ports, None)
    matched = 0
    for task, given in zip(
        ask.group.tasks, () if isinstance(grant, str) else grant.tasks, strict=True
    ):
        for wish, granted in zip(task.devices, given.devices, strict=True):
            matched += sum(
                affinity_for(wish, it) for it in host.node.devices if it.name == granted.device
            )
    return SCORE_ONE * matched // ask.device_weights


def fit_score(algorithm: Algorithm, host: NodeState, free_cpu: int, free_memory: int) -> int:
    """Bin packing gives a full node 1 and an empty one 0, and spreading the reverse."""
    cpu = TEN_TO_THE[SHARE_STEPS * free_cpu // host.cpu.budget]
    memory = TEN_TO_THE[SHARE_STEPS * free_memory // host.memory.budget]
    packed = (20 * SCORE_ONE - cpu - memory) // 18
    return SCORE_ONE - packed if algorithm == "spread" else packed


def try_node(
    state: State, job_state: JobState, ask: TaskGroup, host: NodeState, previous: Alloc | None
) -> Choice | None:
    """For a system or sysbatch job, which has no choice of node."""
    for preempting in passes(state, ask.job):
        terms = score_terms(state, job_state, ask, host, preempting, penalty_nodes(previous))
        if not isinstance(terms, str):
            return host, sum(terms) // len(terms), preempting
    return None


def make_room(
    state: State, ask: TaskGroup, host: NodeState, choose: Choose | None
) -> list[Alloc] | None:
    """Vacate victims until the group fits, then put back those that it can do without, and give
    the rest. On None there is no way, and the caller must roll back."""
    if _has_room(ask, host):
        return []
    candidates, taken = evictable(ask.job, host), list[Alloc]()
    while candidates:
        last = take_victim(state, candidates, choose)
        if _has_room(ask, host):  # so the last is needed
            return [last, *needed_victims(state, ask, host, taken[::-1])] if taken else [last]
        taken.append(last)
    return None


def evictable(job: Job, host: NodeState) -> list[Alloc]:
    """Lowest priority first."""
    ceiling = job.priority - PRIORITY_GAP
    holders = host.holders.values()
    outranked = [it for it in holders if it.job.priority <= ceiling and it.job.id != job.id]
    return sorted(outranked, key=_VICTIM_ORDER)


def take_victim(state: State, candidates: list[Alloc], choose: Choose | None) -> Alloc:
    """Take one of the lowest priority off the list, and vacate it."""
    at = 0
    if choose:
        lowest = [it.id for it in candidates if it.job.priority == candidates[0].job.priority]
        at = lowest.index(choose("victim", lowest))
    state.vacate(candidates[at])
    return candidates.pop(at)


def needed_victims(
    state: State, ask: TaskGroup, host: NodeState, taken: list[Alloc]
) -> list[Alloc]:
    """Put each back in turn, and give those that had to go after all."""
    needed = []
    for alloc in taken:
        with state.journal.transaction() as attempt:
            state.occupy(alloc)
            if _has_room(ask, host):
                attempt.commit()
            else:
                needed.append(alloc)
    return needed


def _has_room(ask: TaskGroup, host: NodeState) -> bool:
    if ask.needs_only_amounts(host):
        return min(host.left_after(ask.amounts)) >= 0
    return not host.shortage(ask.group, ask.ports)
