"""Bitsets, and the routine built on them, for every value: CrossHair cannot finish on bits."""

from allocheck.checks.contracts.base import contract
from allocheck.checks.contracts.resources import holder
from allocheck.impl.bitsets import Pool, mask_of, positions_in
from allocheck.impl.journal import Journal
from allocheck.impl.node_state import NodeState
from allocheck.spec.allocation.resources import offer
from allocheck.spec.model import (
    Grant,
    Group,
    HostNetwork,
    Node,
    Port,
    PortGrant,
    Reserved,
    Task,
    TaskGrant,
)


def _members(mask: int, low: int = 0) -> tuple[int, ...]:
    return tuple(low + place for place, digit in enumerate(reversed(f"{mask:b}")) if digit == "1")


@contract("cores.as-asked", mask_of, positions_in, every=[range(2**14)])
def a_mask_is_its_members(mask: int) -> bool:
    """A mask gives exactly its members, lowest first, and they give the mask."""
    return tuple(positions_in(mask)) == _members(mask) and mask_of(_members(mask) * 2) == mask


@contract("ports.exclusive", Pool.hold, Pool.release, every=[range(32)] * 3)
def a_number_is_free_without_holders(barred: int, staying: int, leaving: int) -> bool:
    """A number is free exactly when it is not barred and its last holder has left. The masks
    stand for sets of the numbers 9 to 13, around a range of 10 to 12."""
    journal, pool = Journal(), Pool(10, 12, _members(barred, 9))
    for number in _members(leaving, 9) + _members(staying, 9):
        pool.hold(journal, number)
    for number in _members(leaving, 9):
        pool.release(journal, number)
    free = [number for number in range(9, 14) if number not in _members(barred | staying, 9)]
    in_range = [number for number in free if 10 <= number <= 12]
    return (
        list(filter(pool.is_free, range(9, 14))) == free and list(pool.free_numbers()) == in_range
    )


def _offers_agree(node: Node, group: Group, held: Grant) -> bool:
    host, other = NodeState(Journal(), node), holder(held)
    host.hold(other)
    expected = offer(node, group, [other])
    given = host.reserve(group, group.ports, None)
    return isinstance(given, str) if isinstance(expected, str) else given == expected


@contract(
    "agreement.same-cluster",
    NodeState.reserve,
    every=[range(1, 16), range(16), range(16), range(3), range(2)],
)
def core_offers_agree(cores: int, kept: int, held: int, first: int, second: int) -> bool:
    """The spec and the implementation give two tasks the same cores. The masks stand for sets of
    the cores 1 to 4."""
    node = Node("n1", cores=_members(cores, 1), reserved=Reserved(cores=_members(kept & cores, 1)))
    group = Group("app", tasks=(Task("a", cores=first), Task("b", cores=second)))
    return _offers_agree(node, group, Grant((TaskGrant("t", 0, 0, _members(held & cores, 1)),), 0))


@contract(
    "agreement.same-cluster",
    NodeState.reserve,
    every=[range(16), range(16), range(9, 13), range(2), range(3)],
)
def port_offers_agree(kept: int, held: int, static: int, ignoring: int, dynamic: int) -> bool:
    """The spec and the implementation give a group the same ports. The masks stand for sets of
    the ports 9 to 12, around a range of 10 to 12."""
    node = Node("n1", dynamic_ports=(10, 12), reserved=Reserved(ports=_members(kept, 9)))
    ports = (Port("fixed", static, ignore_collision=bool(ignoring)), Port("a"), Port("b"))
    taken = tuple(PortGrant("p", HostNetwork.address, number) for number in _members(held, 9))
    return _offers_agree(node, Group("app", ports=ports[: 1 + dynamic]), Grant((), 0, taken))
