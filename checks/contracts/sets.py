"""Port counts and core sets. The implementation keeps both as bitsets, on which CrossHair cannot
finish, so most of these try every value. The masks stand for sets."""

from allocheck.checks.contracts.base import contract
from allocheck.checks.contracts.inputs import members, nth, offers_agree
from allocheck.impl.bitsets import Pool, mask_of, positions_in
from allocheck.impl.evaluation import reserve_again
from allocheck.impl.journal import Journal
from allocheck.impl.node_state import NodeState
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

_PORTS = range(9, 14)  # around a range of 10 to 12
_CORES = (1, 2, 31, 32, 63, 64, 255)  # on either side of where a machine word ends
_EMPTY = Grant((), 0)


def _holding(numbers: tuple[int, ...], address: str = HostNetwork.address) -> Grant:
    return Grant((), 0, tuple(PortGrant("p", address, number) for number in numbers))


@contract("cores.as-asked", mask_of, positions_in, exhaustive=True)
def a_mask_is_its_members(mask: int) -> bool:
    """A mask gives exactly its members, lowest first, and they give the mask.

    pre: 0 <= mask < 16384
    post: _
    """
    own = members(mask, range(14))
    return tuple(positions_in(mask)) == own and mask_of(own * 2) == mask


@contract("ports.exclusive", Pool.hold, Pool.release, Pool.is_free, exhaustive=True)
def a_number_is_free_without_holders(barred: int, staying: int, leaving: int) -> bool:
    """A number is free exactly when it is not barred and its last holder has left. The sets are
    of the numbers 9 to 13, around a range of 10 to 12.

    pre: 0 <= barred < 32 and 0 <= staying < 32 and 0 <= leaving < 32
    post: _
    """
    journal, pool = Journal(), Pool(10, 12, members(barred, _PORTS))
    for number in members(leaving, _PORTS) + members(staying, _PORTS):
        pool.hold(journal, number)
    for number in members(leaving, _PORTS):
        pool.release(journal, number)
    free = [number for number in _PORTS if number not in members(barred | staying, _PORTS)]
    in_range = [number for number in free if 10 <= number <= 12]
    return list(filter(pool.is_free, _PORTS)) == free and list(pool.free_numbers()) == in_range


@contract("ports.exclusive", Pool.hold, Pool.release, exhaustive=True)
def every_port_is_counted_once(number: int, is_barred: int) -> bool:
    """In the usual dynamic range, holding or barring any port takes just that one from the count
    of free ones, if it is in the range. Releasing it gives it back.

    pre: 1 <= number < 65536 and 0 <= is_barred < 2
    post: _
    """
    (low, high), journal = Node.dynamic_ports, Journal()
    pool, is_inside = Pool(low, high, [number] * is_barred), low <= number <= high
    before = pool.free
    pool.hold(journal, number)
    is_taken = pool.free.bit_count() == high - low + 1 - is_inside and not pool.is_free(number)
    is_taken &= pool.lowest_free() == low + (number == low)
    pool.release(journal, number)
    return is_taken and pool.free == before and pool.is_free(number) != is_barred


@contract("ports.as-asked", Pool.__init__)
def a_range_holds_its_ports_wherever_it_lies(low: int, width: int, barred: int) -> bool:
    """The free numbers of a range are those between its ends, less the one that is barred.

    pre: 1 <= low <= 65535 and 1 <= width <= 8 and 1 <= barred <= 65535
    post: _
    """
    width = nth(range(9), width)
    pool = Pool(low, low + width - 1, [barred])
    expected = [low + it for it in range(width) if low + it != barred]
    return list(pool.free_numbers()) == expected and pool.size == len(expected)


@contract("agreement.same-cluster", NodeState.reserve, exhaustive=True)
def port_offers_agree(kept: int, held: int, static: int, ignoring: int, dynamic: int) -> bool:
    """Both sides give a group the same ports, of 9 to 13, around a range of 10 to 12.

    pre: 0 <= kept < 32 and 0 <= held < 32 and 9 <= static < 14
    pre: 0 <= ignoring < 2 and 0 <= dynamic < 3
    post: _
    """
    node = Node("n1", dynamic_ports=(10, 12), reserved=Reserved(ports=members(kept, _PORTS)))
    ports = (Port("fixed", static, ignore_collision=bool(ignoring)), Port("a"), Port("b"))
    group = Group("app", ports=ports[: 1 + dynamic])
    return offers_agree(node, group, _holding(members(held, _PORTS)))


@contract("agreement.same-cluster", NodeState.offers, NodeState.has_dynamic_port, exhaustive=True)
def port_counts_agree(width: int, held: int, asked: int, addresses: int) -> bool:
    """Both sides give a group the same dynamic ports, or refuse it, from a range of any width up
    to 70 that is nearly used up, on a network of one or two addresses.

    pre: 1 <= width < 71 and 0 <= held < 5 and 0 <= asked < 6 and 1 <= addresses < 3
    post: _
    """
    networks = HostNetwork(), HostNetwork(address="127.0.0.2")
    node = Node("n1", dynamic_ports=(20000, 19999 + width), networks=networks[:addresses])
    group = Group("app", ports=tuple(Port(f"p{n}") for n in range(asked)))
    return offers_agree(node, group, _holding(tuple(range(20000, 20000 + width - held))))


@contract("agreement.same-cluster", NodeState.reserve, NodeState.__init__, exhaustive=True)
def core_offers_agree(uses: int, first: int) -> bool:
    """Both sides give two tasks the same cores, of 1, 2, 31, 32, 63, 64 and 255. Each digit of
    `uses`, in base 4, says that one of these is absent, free, reserved or held.

    pre: 1 <= uses < 16384 and 1 <= first < 3
    post: _
    """
    use = {core: uses >> 2 * place & 3 for place, core in enumerate(_CORES)}
    kept, held = (tuple(it for it in _CORES if use[it] == wanted) for wanted in (2, 3))
    node = Node("n1", cores=tuple(filter(use.get, _CORES)), reserved=Reserved(cores=kept))
    group = Group("app", tasks=(Task("a", cores=first), Task("b", cores=1)))
    return offers_agree(node, group, Grant((TaskGrant("t", 0, 0, held),), 0))


@contract("agreement.same-cluster", NodeState.mhz_of)
def core_charges_agree(speeds: list[int], total: int, asked: int, kept: int) -> bool:
    """Both sides charge the same for whole cores of any speeds, and agree on whether they fit.

    pre: len(speeds) == 4 and all(it >= 1 for it in speeds)
    pre: total >= 0 and 1 <= asked <= 5 and 0 <= kept <= 3
    post: _
    """
    reserved = Reserved(cores=(nth(range(4), kept),))
    node = Node("n1", core_speeds=tuple(speeds), total_mhz=total, reserved=reserved)
    return offers_agree(node, Group("app", tasks=(Task(cores=nth(range(6), asked)),)), _EMPTY)


@contract("cores.kept-in-place", reserve_again, exhaustive=True)
def an_update_in_place_keeps_its_cores(cores: int) -> bool:
    """A task that is updated in place keeps the cores that it has, whichever are free.

    pre: 1 <= cores < 128
    post: _
    """
    own = members(cores, _CORES)
    tasks = (TaskGrant("main", 1000 * len(own), 100, own),)
    host = NodeState(Journal(), Node("n1", cores=_CORES))
    return reserve_again(host, Group("app", tasks=(Task(cores=len(own)),)), tasks) == tasks
