"""Scoring: which of the nodes that fit is best.

A node's score is the mean of the terms that apply to it. Most lie between -1 and 1, written here in
millionths. A score only prefers: a node that scores badly is still taken if no other fits.

    fit            always. Higher the fuller the node would be in cpu and memory, so that work is
                   packed and whole nodes stay free. The cluster's `algorithm` can turn this round.
    anti-affinity  where the group has allocations already, so that one failure does not take all.
                   It is divided by `count`, so a large group shares nodes more readily.
    penalty        where the allocation that is being replaced failed, or its predecessors did.
    affinity       if the job has affinities: the share of their weights that the node matches.
    devices        if its device asks have affinities: likewise, for the models that it would get.
    spread         if it has `spread` blocks: higher where the node's value is short of its share.

So two jobs are packed on one node, but the two allocations of a small group go apart:

>>> from allocheck.spec.reference.examples import job, listing, node, play
>>> print(listing(play(node("n1"), node("n2"), job("web"), job("db"))))
web.app[0]@n1 run pending
db.app[0]@n1 run pending
>>> print(listing(play(node("n1"), node("n2"), job("web", count=2))))
web.app[0]@n1 run pending
web.app[1]@n2 run pending

To be quick on large clusters, Nomad scores only a random few of the nodes that fit (see
`compared`). It promises the best of those, and not the best of all.
"""

from collections import Counter
from collections.abc import Collection, Sequence

from allocheck.spec.allocation.devices import asks_of, favour
from allocheck.spec.allocation.feasibility import resolve
from allocheck.spec.allocation.operators import holds
from allocheck.spec.allocation.resources import capacity, left_over
from allocheck.spec.model import Affinity, Alloc, Cluster, Grant, Group, JobSpec, Node, Spread
from allocheck.spec.model.constants import SCORE_ONE, SHARE_STEPS, TEN_TO_THE


def fullness(free_cpu: int, cpu: int, free_memory: int, memory: int) -> int:
    """SCORE_ONE for a full node, 0 for an empty one."""
    emptiness = (
        TEN_TO_THE[free_cpu * SHARE_STEPS // cpu] + TEN_TO_THE[free_memory * SHARE_STEPS // memory]
    )
    return (20 * SCORE_ONE - emptiness) // 18


def terms(
    cluster: Cluster,
    job: JobSpec,
    group: Group,
    node: Node,
    grant: Grant,
    holders: Sequence[Alloc],
    penalised: Collection[str],
) -> dict[str, int]:
    """Those that are present. `holders` are the whole cluster's."""
    here = [each for each in holders if each.node == node.name]
    most, left = capacity(node), left_over(node, [grant, *(holder.grant for holder in here)])
    full = fullness(left.cpu, most.cpu, left.memory, most.memory)
    found = {"fit": full if cluster.algorithm == "binpack" else SCORE_ONE - full}
    if weights := sum(abs(it.weight) for ask in asks_of(group) for it in ask.affinities):
        models = {device.name: device for device in node.devices}
        granted = {task.name: task.devices for task in grant.tasks}  # which come in any order
        given = (models[it.device] for task in group.tasks for it in granted.get(task.name, ()))
        found["devices"] = sum(map(favour, asks_of(group), given)) * SCORE_ONE // weights
    siblings = [each for each in holders if each.job.id == job.id and each.group == group.name]
    if beside := sum(each.node == node.name for each in siblings):
        found["anti-affinity"] = -(beside + 1) * SCORE_ONE // max(1, group.count)
    if node.name in penalised:
        found["penalty"] = -SCORE_ONE
    if affinities := affinities_of(job, group):
        matched = sum(each.weight for each in affinities if _matches(each, node))
        found["affinity"] = matched * SCORE_ONE // sum(abs(each.weight) for each in affinities)
    spreads, spread = job.spreads + group.spreads, 0
    for each in spreads:
        values = (resolve(each.attribute, cluster.nodes[it.node]) for it in siblings if it.live)
        used = Counter(value for value in values if value is not None)
        value = resolve(each.attribute, node)
        if value is None:
            spread -= SCORE_ONE
        elif each.targets:
            spread += _targeted(each, value, used, group.count, sum(it.weight for it in spreads))
        else:
            spread += _even(used[value], used.values())
    if spread:
        found["spread"] = spread
    return found


def score(found: dict[str, int]) -> int:
    return sum(found.values()) // len(found)


def failed_on(previous: Alloc | None) -> set[str]:
    """The nodes that a replacement is steered away from."""
    if previous is None:
        return set()
    earlier = {attempt.failed_on for attempt in previous.attempts}
    return earlier | {previous.node} if previous.client == "failed" else earlier


def affinities_of(job: JobSpec, group: Group) -> tuple[Affinity, ...]:
    return (*job.affinities, *group.affinities, *(it for t in group.tasks for it in t.affinities))


def _matches(affinity: Affinity, node: Node) -> bool:
    return holds(
        affinity.operator, resolve(affinity.attribute, node), resolve(affinity.value, node)
    )


def _targeted(spread: Spread, value: str, used: Counter[str], count: int, weights: int) -> int:
    """Values without a target share what the targets leave."""
    percents = {target.value: target.percent for target in spread.targets}
    percent = percents.get(value, 100 - sum(percents.values()))
    held = used[value] if value in percents else sum(used[it] for it in used if it not in percents)
    wanted = percent * count  # in hundredths
    if not wanted:
        return -SCORE_ONE
    return (wanted - 100 * (held + 1)) * spread.weight * SCORE_ONE // (wanted * weights)


def _even(held: int, counts: Collection[int]) -> int:
    if not counts:
        return 0
    low, high = min(counts), max(counts)
    if held != low:
        return (low - held) * SCORE_ONE // low
    return (high - low) * SCORE_ONE // low if low < high else -SCORE_ONE


def compared(cluster: Cluster, job: JobSpec, group: Group, candidates: int) -> int:
    """For the checks: how many of the nodes that fit Nomad compares, at least. The reference
    compares all."""
    if affinities_of(job, group) or job.spreads or group.spreads:
        return max(cluster.node_limit or 100, group.count)
    return 2 if job.type == "batch" else max(2, (candidates - 1).bit_length())
