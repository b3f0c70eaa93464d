"""Both sides find the same nodes feasible: by scope, drivers, constraints and distinctness."""

from allocheck.checks.contracts.base import contract
from allocheck.checks.contracts.inputs import alloc_of, members, nth, state_of, text
from allocheck.impl import predicates
from allocheck.impl.property_counts import PropertyCounts
from allocheck.impl.ranking import is_candidate
from allocheck.impl.selection import is_host_free, permitted
from allocheck.impl.task_group import TaskGroup
from allocheck.spec.allocation.distinct import OFF, admits, limits
from allocheck.spec.allocation.feasibility import covers, unsuitable
from allocheck.spec.model import Alloc, Constraint, Group, Job, Node, Port, Task, replace

_POOLS = ("default", "all", "blue")
_RACKS = {"n0": "a", "n1": "a", "n2": "b", "n3": None}
_NODES = {name: Node(name, meta={"rack": it} if it else {}) for name, it in _RACKS.items()}
_SWITCHES = ("", "true", *OFF)


@contract("agreement.same-cluster", predicates.reaches, predicates.matches, exhaustive=True)
def scopes_agree(pattern: int, datacenter: int, pool: int, node_pool: int) -> bool:
    """Both sides agree on a job's pool and datacenters, for every pattern of up to three of
    `ab*?[`, and every name of up to three of `ab?`.

    pre: 0 <= pattern < 156 and 0 <= datacenter < 40 and 0 <= pool < 3 and 0 <= node_pool < 2
    post: _
    """
    job = Job("web", (), datacenters=("x", text(pattern, "ab*?[")), pool=_POOLS[pool])
    node = Node("n1", text(datacenter, "ab?"), pool=_POOLS[2 * node_pool])
    return predicates.reaches(job, node) == covers(job, node)


@contract("agreement.same-cluster", is_candidate, TaskGroup.suits)
def candidates_agree(level: int, was: str, now: str, wanted: str, lacks: int) -> bool:
    """Both sides agree on a constraint of the job, the group or a task, also once the node's meta
    has changed; and on a node that is down, ineligible, or without a driver or a host network.

    pre: 0 <= level <= 2 and 0 <= lacks <= 4 and len(was) == len(now) == len(wanted) == 1
    post: _
    """
    own = [(Constraint("${meta.k}", "=", wanted),) * int(level == it) for it in range(3)]
    task = Task("side", constraints=own[2])
    group = Group("app", tasks=(Task(), task), ports=(Port("http"),), constraints=own[1])
    job, old = Job("web", (group,), constraints=own[0]), Node("n1", meta={"k": was})
    new = replace(old, meta={"k": now})
    flawed = [replace(new, status="down"), replace(new, eligible=False)]
    node = nth([new, *flawed, replace(new, drivers=()), replace(new, networks=())], lacks)
    ask = TaskGroup(job, group)
    return all(
        is_candidate(ask, it) == (it.takes_work and not unsuitable(job, group, it))
        for it in (old, node)
    )


def _job_with(constraint: Constraint, of_the_job: bool) -> Job:
    groups = Group("app", constraints=(constraint,) * (not of_the_job)), Group("aux")
    return Job("web", groups, constraints=(constraint,) * of_the_job)


def _sibling(job: Job, number: int, kind: int) -> Alloc:
    """Of each group, on each of three nodes: live, stopping, or failed and stopped by this plan."""
    alloc = alloc_of(job, str(number), f"n{kind % 3}", group=("app", "aux")[kind // 3 % 2])
    stopping = replace(alloc, desired="stop", stopped_in=1)
    return (alloc, stopping, replace(stopping, client="failed"))[kind // 6]


def _permitted_alike(job: Job, siblings: list[Alloc]) -> bool:
    state = state_of(_NODES.values(), [job], siblings)
    ask, hosts = state.jobs[job.id].groups["app"], state.nodes.values()
    given = permitted(state, state.jobs[job.id], ask, 0, hosts, in_place=False)
    live, holding = [it for it in siblings if it.live], [it for it in siblings if it.holds]
    return [it.node.name for it in given] == [
        name
        for name, node in _NODES.items()
        if all(
            admits(it, node, holding if it.operator == "distinct_hosts" else live, _NODES)
            for it in limits(job, job.groups[0])
        )
    ]


@contract("agreement.same-cluster", is_host_free, TaskGroup.__init__, exhaustive=True)
def distinct_hosts_agree(switch: int, of_the_job: int, first: int, second: int) -> bool:
    """Both sides agree on `distinct_hosts`, of the job or the group, however it is switched on or
    off, beside two allocations of either group that are live, stopping or failed.

    pre: 0 <= switch < 8 and 0 <= of_the_job < 2 and 0 <= first < 18 and 0 <= second < 18
    post: _
    """
    job = _job_with(Constraint("", "distinct_hosts", _SWITCHES[switch]), bool(of_the_job))
    return _permitted_alike(job, [_sibling(job, *it) for it in enumerate((first, second))])


@contract("agreement.same-cluster", PropertyCounts.admits, PropertyCounts.recount, exhaustive=True)
def distinct_properties_agree(most: int, of_the_job: int, live: int, other: int) -> bool:
    """Both sides agree on `distinct_property`, of the job or the group, beside any set of six live
    allocations and one more that is live, stopping or failed. One node lacks the property.

    pre: 0 <= most < 4 and 0 <= of_the_job < 2 and 0 <= live < 64 and 0 <= other < 18
    post: _
    """
    limit = Constraint("${meta.rack}", "distinct_property", str(most or ""))
    job, kinds = _job_with(limit, bool(of_the_job)), (*members(live, range(6)), other)
    return _permitted_alike(job, [_sibling(job, *it) for it in enumerate(kinds)])


@contract("constraints.distinct-property", PropertyCounts.admits)
def a_value_is_admitted_below_any_limit(used: int, most: int) -> bool:
    """However many allocations a value has, the implementation admits one more exactly while they
    are fewer than the limit.

    pre: used >= 1 and most >= 1
    post: _
    """
    state = state_of(_NODES.values(), [Job("web", ())])
    state.jobs["web"].live[None, "n0"] = used
    counts = PropertyCounts(state, state.jobs["web"], [(None, lambda it: it.meta.get("rack"))])
    return counts.admits(("a",), [most]) == (used < most) and counts.admits(("b",), [most])
