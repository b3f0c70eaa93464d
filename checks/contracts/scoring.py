"""Both sides give a node the same score, and choose the same node."""

from allocheck.checks.contracts.base import contract
from allocheck.checks.contracts.inputs import alloc_of, nth, state_of
from allocheck.impl import ranking, selection
from allocheck.impl.node_queue import Bucket, NodeQueue
from allocheck.impl.preferences import Preferences, even_spread
from allocheck.spec.allocation import scoring
from allocheck.spec.allocation.resources import offer
from allocheck.spec.model import (
    Affinity,
    Algorithm,
    Alloc,
    Attempt,
    Cluster,
    Grant,
    Group,
    Job,
    Node,
    Share,
    Spread,
    Task,
    replace,
)

_ALGORITHMS: tuple[Algorithm, ...] = ("binpack", "spread")
_NODES = {it: Node(it, meta={"rack": it}) for it in "abc"} | {"d": Node("d")}


def _terms(job: Job, node: Node, holders: list[Alloc], algorithm: Algorithm) -> dict[str, int]:
    """The spec's. The node `b` is penalised."""
    grant = offer(node, job.groups[0], [])
    assert isinstance(grant, Grant)
    cluster = Cluster(_NODES, algorithm=algorithm)
    return scoring.terms(cluster, job, job.groups[0], node, grant, holders, {"b"})


def _terms_agree(job: Job, node: Node, holders: list[Alloc], algorithm: Algorithm) -> bool:
    state = state_of([node], [job], holders)
    state.algorithm, job_state = algorithm, state.jobs[job.id]
    ask, host = job_state.groups["app"], state.nodes[node.name]
    given = selection.score_terms(state, job_state, ask, host, False, {"b"})
    return given == list(_terms(job, node, holders, algorithm).values())


@contract("agreement.same-cluster", selection.fit_score, exhaustive=True)
def fits_agree(algorithm: int, memory: int, cpu: int) -> bool:
    """Both sides score the fit alike by either algorithm, for every share of a node's memory, with
    a quarter, a half or all of its cpu.

    pre: 0 <= algorithm < 2 and 1 <= memory < 1001 and 0 <= cpu < 3
    post: _
    """
    job = Job("web", (Group("app", tasks=(Task(cpu_mhz=1000 << cpu, memory_mb=memory),)),))
    return _terms_agree(job, _NODES["a"], [], _ALGORITHMS[algorithm])


@contract("agreement.same-cluster", selection.score_terms)
def penalties_agree(count: int, beside: int, is_penalised: bool) -> bool:
    """Both sides score anti-affinity alike for a group of any count, and the reschedule penalty.

    pre: count >= 0 and 0 <= beside <= 3
    post: _
    """
    job, node = Job("web", (Group("app", count),)), _NODES["b" if is_penalised else "a"]
    holders = [alloc_of(job, str(it), node.name) for it in range(nth(range(4), beside))]
    return _terms_agree(job, node, holders, "binpack")


@contract("agreement.same-cluster", Preferences.matched_weight, Preferences.affinity)
def affinities_agree(first: int, second: int, third: int, node: int) -> bool:
    """Both sides score affinities of the job, the group and a task alike, whatever their weights.

    pre: first != 0 and second != 0 and third != 0 and 0 <= node <= 3
    post: _
    """
    rack = "${meta.rack}"
    task = Task(affinities=(Affinity(rack, "!=", "c", third),))
    group = Group("app", tasks=(task,), affinities=(Affinity(rack, "=", "b", second),))
    job = Job("web", (group,), affinities=(Affinity(rack, "=", "a", first),))
    chosen = nth(list(_NODES.values()), node)
    expected = _terms(job, chosen, [], "binpack")["affinity"]
    return Preferences(job, group).affinity(chosen) == expected


@contract("agreement.same-cluster", even_spread, Preferences.spread, exhaustive=True)
def spreads_agree(a: int, b: int, c: int, node: int, percent: int, count: int) -> bool:
    """Both sides score a spread alike, with up to three allocations on each of three racks. It is
    even for a `percent` of 11, and else has that many tenths as its target for one rack.

    pre: 0 <= a < 4 and 0 <= b < 4 and 0 <= c < 4 and 0 <= node < 4 and 0 <= percent < 12
    pre: 3 <= count < 6
    post: _
    """
    spread = Spread("${meta.rack}", 30, (Share("a", 10 * percent),) * (percent < 11))
    group, chosen = Group("app", count, spreads=(spread,)), _NODES["abcd"[node]]
    job, used = (
        Job("web", (group,)),
        {rack: it for rack, it in zip("abc", (a, b, c), strict=True) if it},
    )
    holders = [alloc_of(job, "", rack) for rack, it in used.items() for _ in range(it)]
    wishes = Preferences(job, group)
    given = wishes.spread([chosen.meta.get("rack")], [used], wishes.extremes([used]))
    return given == _terms(job, chosen, holders, "binpack").get("spread", 0)


@contract("agreement.same-cluster", NodeQueue.in_order, NodeQueue.best)
def the_best_node_is_the_first_of_the_highest(a: int, b: int, c: int) -> bool:
    """Nodes are ranked by the mean of their terms, and equals by their names.

    post: _
    """
    queue, totals = NodeQueue(lambda bucket: 0), {"c": c, "a": a, "b": b}
    for name, total in totals.items():
        queue.add(name, Bucket(2, (), ()), total)
    scores = {name: scoring.score({"one": total, "two": 0}) for name, total in totals.items()}
    order = sorted("abc", key=lambda name: -scores[name])
    return queue.in_order() == order and queue.best() == (-scores[order[0]], order[0])


@contract("score.sticky", ranking.sticky_node, selection.penalty_nodes)
def a_replacement_knows_its_past(is_sticky: bool, has_failed: bool, earlier: int) -> bool:
    """A sticky disk prefers its predecessor's node, and both sides penalise the same nodes.

    pre: 0 <= earlier <= 3
    post: _
    """
    group = Group("app", sticky=is_sticky)
    attempts = tuple(Attempt(0, 0, it) for it in "abc"[: nth(range(4), earlier)])
    previous = replace(alloc_of(Job("web", (group,)), "", "c"), attempts=attempts)
    previous = replace(previous, client="failed") if has_failed else previous
    is_penalised_alike = selection.penalty_nodes(previous) == scoring.failed_on(previous)
    return is_penalised_alike and ranking.sticky_node(group, previous) == (
        "c" if is_sticky else None
    )
