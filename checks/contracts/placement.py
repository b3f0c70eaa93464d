"""Contracts on distinctness, the priority gap, victims and counts."""

from allocheck.checks.contracts.base import contract
from allocheck.checks.contracts.inputs import nth
from allocheck.spec.allocation.distinct import Limit, admits, sharing
from allocheck.spec.allocation.reconciler import reconcile
from allocheck.spec.model import Alloc, Cluster, Grant, Group, Job, Node, Task, TaskGrant
from allocheck.spec.preemption.priorities import could_make_room, may_evict, outranks
from allocheck.spec.preemption.victims import pick_victims

_RACKS = {f"n{n}": Node(f"n{n}", meta={"rack": rack}) for n, rack in enumerate("aab")}
_RACKS["n3"] = Node("n3")


def _alloc(name: str, job: Job, node: str = "n0", memory_mb: int = 0, index: int = 0) -> Alloc:
    grant = Grant((TaskGrant("t", 1, memory_mb),), 0)
    return Alloc(name, job, job.groups[0].name, index, node, grant)


def _job(job_id: str, priority: int = 50, group: str = "app", count: int = 1) -> Job:
    return Job(job_id, (Group(group, count),), priority=priority)


def _node(number: int) -> str:
    return nth(list(_RACKS), number)


@contract("constraints.distinct-property", admits, sharing)
def a_value_takes_up_to_its_limit(most: int, placed: list[int], candidate: int) -> bool:
    """A node is admitted exactly while its value, over all nodes that share it, is below the
    limit; one without the property never is. Nodes 0 and 1 share a value, and node 3 has none.

    pre: most >= 1 and 0 <= candidate <= 3
    pre: len(placed) <= 3 and all(0 <= each <= 2 for each in placed)
    post: _
    """
    siblings = [_alloc("a", _job("web"), _node(each)) for each in placed]
    limit = Limit("distinct_property", "${meta.rack}", most, None)
    used = len([each for each in placed if (each == 2) == (candidate == 2)])
    return admits(limit, _RACKS[_node(candidate)], siblings, _RACKS) == (
        candidate != 3 and used < most
    )


@contract("constraints.distinct-property", sharing)
def a_groups_limit_counts_only_that_group(most: int, ours: list[bool], of_the_job: bool) -> bool:
    """A job's limit counts all its groups, and a group's limit only that group.

    pre: most >= 1 and len(ours) <= 4
    post: _
    """
    siblings = [_alloc("a", _job("web", group="app" if each else "aux")) for each in ours]
    limit = Limit("distinct_property", "${meta.rack}", most, None if of_the_job else "app")
    used = len([each for each in ours if each or of_the_job])
    return admits(limit, _RACKS["n1"], siblings, _RACKS) == (used < most)


@contract("preemption.outranked", may_evict, outranks)
def the_gap_is_ten(priority: int, victim: int, same_job: bool) -> bool:
    """A job may evict exactly other jobs' allocations that are 10 or more priorities lower.

    post: _
    """
    alloc = _alloc("a", _job("web" if same_job else "db", victim))
    return may_evict(_job("web", priority), alloc) == (not same_job and victim + 10 <= priority)


@contract("evaluation.comes-to-rest", outranks)
def evictions_form_no_cycle(priorities: list[int]) -> bool:
    """No ring of jobs can each evict the next.

    pre: 1 <= len(priorities) <= 5
    post: _
    """
    following = [*priorities[1:], priorities[0]]
    return not all(outranks(*pair) for pair in zip(priorities, following, strict=True))


@contract("preemption.needed", pick_victims, could_make_room)
def victims_suffice_and_are_all_needed(
    total: int, asked: int, first: int, second: int, outranked: bool
) -> bool:
    """Where room can be made, the victims are outranked and make it, and none could be spared.

    pre: min(asked, first, second) >= 1 and first + second <= total
    post: _
    """
    node, job = Node("n1", memory_mb=total), _job("web")
    group = Group("app", tasks=(Task(memory_mb=asked),))
    holders = [
        _alloc("a", _job("a", 10), "n1", first),
        _alloc("b", _job("b", 40 if outranked else 41), "n1", second),
    ]
    if not could_make_room(job, group, node, holders):
        return asked > (total if outranked else total - second)
    victims = pick_victims(job, group, node, holders)
    sizes = [victim.grant.tasks[0].memory_mb for victim in victims]
    spare = total - first - second + sum(sizes) - asked
    return (
        spare >= 0
        and all(size > spare for size in sizes)
        and all(may_evict(job, it) for it in victims)
    )


@contract("count.at-most", reconcile)
def a_group_ends_at_its_count(count: int, present: list[bool]) -> bool:
    """After the reconciler's stops and placements, a group has its count, under distinct names.

    pre: 0 <= count <= 4 and len(present) <= 4
    post: _
    """
    job = _job("web", count=nth(range(5), count))
    allocs = [_alloc(str(n), job, index=n) for n, there in enumerate(present) if there]
    outcome = reconcile(Cluster(_RACKS, {job.id: job}), job.id, allocs, 0)
    indexes = [each.index for each in outcome.ignore] + [slot.index for slot in outcome.place]
    return len(indexes) == len(set(indexes)) == count
