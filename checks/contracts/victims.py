"""Both sides evict the same allocations."""

from typing import get_args

from allocheck.checks.contracts.base import contract
from allocheck.checks.contracts.inputs import alloc_of, members, nth, state_of
from allocheck.impl import selection
from allocheck.spec.model import Group, Job, JobType, Node, Task
from allocheck.spec.preemption.priorities import could_make_room, may_evict
from allocheck.spec.preemption.victims import pick_victims

_TYPES: tuple[JobType, ...] = get_args(JobType)


@contract("agreement.same-cluster", selection.evictable)
def the_evictable_agree(priority: int, theirs: int, whose: int) -> bool:
    """Both sides agree on what may be evicted, at any priorities: of the job itself, of another,
    and of one with a like ID or in another namespace.

    pre: 0 <= whose <= 3
    post: _
    """
    job = Job("web", (Group("app"),), priority=priority)
    other = Job(nth(("web", "db", "web-2", "team::web"), whose), job.groups, priority=theirs)
    alloc = alloc_of(other, "a", "n1")
    host = state_of([Node("n1")], [other], [alloc]).nodes["n1"]
    return bool(selection.evictable(job, host)) == may_evict(job, alloc)


def _victims_agree(total: int, asked: int, held: list[tuple[int, int]]) -> bool:
    """`held` has each allocation's priority and memory."""
    node, group = Node("n1", memory_mb=total), Group("app", tasks=(Task(memory_mb=asked),))
    job = Job("web", (group,))
    others = [Job(f"j{n}", (Group("app"),), priority=it[0]) for n, it in enumerate(held)]
    holders = [alloc_of(it, it.id, "n1", held[n][1]) for n, it in enumerate(others)]
    state = state_of([node], [job, *others], holders)
    given = selection.make_room(state, state.jobs["web"].groups["app"], state.nodes["n1"], None)
    if not could_make_room(job, group, node, holders):
        return given is None
    expected = pick_victims(job, group, node, holders)
    return given is not None and [it.id for it in given] == [it.id for it in expected]


@contract("agreement.same-cluster", selection.needed_victims, selection.make_room)
def two_victims_agree(spare: int, asked: int, first: int, second: int, priority: int) -> bool:
    """Both sides take the same victims of two, of any sizes. One has any priority.

    pre: asked >= 1 and first >= 1 and second >= 1 and spare >= 0
    post: _
    """
    return _victims_agree(first + second + spare, asked, [(20, first), (priority, second)])


@contract(
    "agreement.same-cluster", selection.needed_victims, selection.take_victim, exhaustive=True
)
def four_victims_agree(sizes: int, priorities: int, asked: int) -> bool:
    """Both sides take the same victims of four on a full node. Each has a digit of `sizes` and of
    `priorities`, in base 3: it holds 1, 2 or 4, at a priority of 10, 40 or 41.

    pre: 0 <= sizes < 81 and 0 <= priorities < 81 and 3 <= asked < 6
    post: _
    """
    digits = [(priorities // 3**it % 3, sizes // 3**it % 3) for it in range(4)]
    held = [((10, 40, 41)[rank], 1 << size) for rank, size in digits]
    return _victims_agree(sum(size for _, size in held), asked, held)


@contract("preemption.outranked", selection.passes, exhaustive=True)
def a_job_preempts_only_by_its_own_switch(switched_on: int, kind: int) -> bool:
    """A job looks for room first, and then for victims exactly if its type has preemption on.

    pre: 0 <= switched_on < 16 and 0 <= kind < 4
    post: _
    """
    state = state_of([], [])
    state.preemption = frozenset(members(switched_on, _TYPES))
    expected = (False, True) if _TYPES[kind] in state.preemption else (False,)
    return selection.passes(state, Job("web", (), _TYPES[kind])) == expected
