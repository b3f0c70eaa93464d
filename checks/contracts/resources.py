"""Contracts on capacity and lifecycle arithmetic, port counts and core sets."""

from typing import get_args

from allocheck.checks.contracts.base import contract
from allocheck.checks.contracts.inputs import holder, nth, offers_agree
from allocheck.impl import charges
from allocheck.impl.node_state import NodeState
from allocheck.spec.allocation.resources import charge, fits, left_over, offer, usable_cores, usage
from allocheck.spec.model import (
    Grant,
    Group,
    HostNetwork,
    Lifecycle,
    Node,
    Port,
    PortGrant,
    Reserved,
    Task,
    TaskGrant,
    Workload,
)

_ADDRESS = HostNetwork.address


def _task(phase: int, amount: int, pinned: bool = False) -> TaskGrant:
    lifecycle = nth(get_args(Lifecycle), phase)
    return TaskGrant("t", amount, amount, (0,) if pinned else (), lifecycle)


@contract("capacity.fits", charge)
def a_charge_is_the_busiest_phase(
    main: int, init: int, sidecar: int, after: int, cleanup: int
) -> bool:
    """Memory is charged for the busiest of: all prestart tasks; main, sidecar and poststart
    tasks; poststop tasks.

    pre: min(main, init, sidecar, after, cleanup) >= 0
    post: _
    """
    tasks = tuple(_task(*each) for each in enumerate((main, init, sidecar, after, cleanup)))
    return charge(Grant(tasks, 0)).memory == max(init + sidecar, main + sidecar + after, cleanup)


@contract("capacity.fits", charge)
def cores_are_never_shared_between_phases(first: int, second: int, mhz: int, other: int) -> bool:
    """The MHz of whole cores are added to the charge, whichever phases the tasks run in.

    pre: 0 <= first <= 4 and 0 <= second <= 4 and mhz >= 0 and other >= 0
    post: _
    """
    return (
        charge(Grant((_task(first, mhz, pinned=True), _task(second, other)), 0)).cpu == mhz + other
    )


@contract("agreement.same-cluster", charge, charges.charge)
def charges_agree(first: int, second: int, ours: int, theirs: int, pinned: bool) -> bool:
    """The spec and the implementation charge the same for two tasks.

    pre: 0 <= first <= 4 and 0 <= second <= 4 and ours >= 1 and theirs >= 1
    post: _
    """
    tasks = _task(first, ours, pinned), _task(second, theirs)
    return charge(Grant(tasks, 0))[:2] == charges.charge(tasks)


@contract("capacity.fits", usage)
def usage_adds_up(sizes: list[int]) -> bool:
    """Allocations share nothing: a node's usage is the sum of their charges.

    pre: len(sizes) <= 4 and all(size >= 1 for size in sizes)
    post: _
    """
    return tuple(usage([Grant((_task(0, size),), size) for size in sizes])) == (sum(sizes),) * 3


@contract("capacity.fits", offer, left_over)
def a_fit_to_the_last_unit_is_accepted(
    total: int, kept: int, elastic: int, used: int, asked: int
) -> bool:
    """A group fits exactly when it asks for no more memory than reservations, workloads and
    other allocations leave.

    pre: min(total, kept, elastic, used) >= 0 and asked >= 1
    post: _
    """
    workloads = {"vm": Workload("memory", 0, 0, elastic)}
    node = Node("n1", memory_mb=total, reserved=Reserved(memory_mb=kept), workloads=workloads)
    others = [holder(Grant((TaskGrant("t", 1, used),), 0))]
    group = Group("app", tasks=(Task(memory_mb=asked),))
    return fits(node, group, others) == (asked <= total - kept - elastic - used)


@contract("agreement.same-cluster", NodeState.reserve_amounts, NodeState.__init__)
def amounts_agree(dimension: int, total: int, kept: int, used: int, asked: int) -> bool:
    """Both sides find the same room in each of cpu, memory and disk, net of what is reserved.

    pre: 0 <= dimension <= 2 and total >= 1 and asked >= 1 and kept >= 0 and used >= 0
    post: _
    """
    rows = [(100, 0, 1, 1)] * 3
    rows[nth(range(3), dimension)] = total, kept, used, asked
    cpu, memory, disk = rows
    reserved = Reserved(cpu[1], memory[1], disk[1])
    node = Node("n1", total_mhz=cpu[0], memory_mb=memory[0], disk_mb=disk[0], reserved=reserved)
    group = Group("app", tasks=(Task(cpu_mhz=cpu[3], memory_mb=memory[3]),), disk_mb=disk[3])
    return offers_agree(node, group, Grant((TaskGrant("t", cpu[2], memory[2]),), disk[2]))


@contract("ports.as-asked", offer)
def dynamic_ports_are_counted_exactly(width: int, asked: int, held: int, kept: int) -> bool:
    """A group gets as many distinct, free ports of the range as it asks for, whenever there are
    that many.

    pre: 1 <= width <= 3 and 0 <= asked <= 3 and 9 <= held <= 12 and 9 <= kept <= 12
    post: _
    """
    node = Node("n1", dynamic_ports=(10, 9 + width), reserved=Reserved(ports=(kept,)))
    others = [holder(Grant((), 0, (PortGrant("p", _ADDRESS, held),)))]
    grant = offer(node, Group("app", ports=tuple(Port(f"p{n}") for n in range(asked))), others)
    free = [number for number in range(10, 10 + width) if number not in (held, kept)]
    if isinstance(grant, str):
        return len(free) < asked
    return [port.number for port in grant.ports] == free[:asked] and len(grant.ports) == asked


@contract("ports.exclusive", offer)
def a_static_port_is_exclusive(wanted: int, held: int, same_address: bool, ignoring: bool) -> bool:
    """A static port is refused exactly when that address and number are held, unless it ignores
    collisions; and a dynamic port of the same group never takes it.

    pre: 9 <= wanted <= 12 and 9 <= held <= 12
    post: _
    """
    address = _ADDRESS if same_address else "127.0.0.2"
    others = [holder(Grant((), 0, (PortGrant("p", address, held),)))]
    group = Group("app", ports=(Port("any"), Port("fixed", wanted, ignore_collision=ignoring)))
    grant = offer(Node("n1", dynamic_ports=(10, 12)), group, others)
    if same_address and wanted == held and not ignoring:
        return grant == "static-port"
    return isinstance(grant, Grant) and [it.number == wanted for it in grant.ports] == [True, False]


@contract("cores.exclusive", offer, usable_cores)
def tasks_get_the_lowest_free_cores(first: int, second: int, held: int, kept: int) -> bool:
    """Two tasks get disjoint sets of the lowest cores that are neither held nor reserved,
    whenever there are enough, on a node whose core IDs have gaps.

    pre: 0 <= first <= 2 and 0 <= second <= 2 and 0 <= held <= 3 and 1 <= kept <= 3
    post: _
    """
    node = Node("n1", cores=(0, 2, 3, 5), reserved=Reserved(cores=(kept,)))
    others = [holder(Grant((TaskGrant("t", 0, 0, (held,)),), 0))]
    grant = offer(
        node, Group("app", tasks=(Task("a", cores=first), Task("b", cores=second))), others
    )
    free = [core for core in node.cores if core not in (held, kept)]
    if isinstance(grant, str):
        return len(free) < first + second
    return [list(task.cores) for task in grant.tasks] == [free[:first], free[first:][:second]]
