"""Which of the nodes that fit is best."""

from collections.abc import Collection, Sequence

from allocheck.spec.cluster import Alloc, Grant
from allocheck.spec.constants import SCORE_ONE, SHARE_STEPS, TEN_TO_THE
from allocheck.spec.jobs import Group, JobSpec
from allocheck.spec.nodes import Node
from allocheck.spec.resources import capacity, left_over


def fullness(free_cpu: int, cpu: int, free_memory: int, memory: int) -> int:
    """Bin packing: SCORE_ONE for a full node, 0 for an empty one."""
    emptiness = (
        TEN_TO_THE[free_cpu * SHARE_STEPS // cpu] + TEN_TO_THE[free_memory * SHARE_STEPS // memory]
    )
    return (20 * SCORE_ONE - emptiness) // 18


def score(
    job: JobSpec,
    group: Group,
    node: Node,
    grant: Grant,
    holders: Sequence[Alloc],
    failed_on: Collection[str],
) -> int:
    """The mean of the terms that are present."""
    most, left = capacity(node), left_over(node, [grant, *(holder.grant for holder in holders)])
    terms = [fullness(left.cpu, most.cpu, left.memory, most.memory)]
    siblings = sum(each.job.id == job.id and each.group == group.name for each in holders)
    if siblings:
        terms.append(-(siblings + 1) * SCORE_ONE // group.count)
    if node.name in failed_on:
        terms.append(-SCORE_ONE)
    return sum(terms) // len(terms)
