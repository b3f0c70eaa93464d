"""Contracts on the reservation ledger, and on the transactions that write to it."""

from allocheck.checks.contracts.base import contract
from allocheck.impl.journal import Journal, Transaction
from allocheck.impl.ledger import Ledger, change_granted, overcommitted
from allocheck.spec.allocation.resources import capacity
from allocheck.spec.model import Account, NodeSpec, Reserved, Workload
from allocheck.spec.model.events import Request
from allocheck.spec.preemption import elastic


@contract("elastic.grant", elastic.granted_level)
def grant_lies_between_held_and_wanted(
    budget: int, reserved: int, held: int, wanted: int, factor: int, forced: int
) -> bool:
    """A decrease is granted; an increase ends between what was held and what was wanted.

    pre: 0 <= held <= reserved and budget >= 0 and wanted >= 0 and factor >= 1 and forced >= 0
    post: _
    """
    level = elastic.granted_level(budget, reserved, held, wanted, factor, forced)
    return level == wanted if wanted <= held else held <= level <= wanted


@contract("elastic.grant", change_granted)
def only_the_forced_minimum_exceeds_the_budget(
    spare: int, held: int, wanted: int, factor: int, forced: int
) -> bool:
    """An increase beyond the node's room reaches the forced minimum at most.

    pre: held >= 0 and wanted >= 0 and factor >= 1 and forced >= 0
    post: _
    """
    change = change_granted(spare, held, wanted, factor, forced)
    return change <= 0 or change <= spare or held + change <= forced


@contract("elastic.grant", change_granted)
def the_forced_minimum_is_granted(
    spare: int, held: int, wanted: int, factor: int, forced: int
) -> bool:
    """However full the node, a workload gets what it wants up to its forced minimum.

    pre: held >= 0 and wanted >= 0 and factor >= 1 and forced >= 0
    post: _
    """
    return held + change_granted(spare, held, wanted, factor, forced) >= min(wanted, forced)


@contract("elastic.grant", change_granted)
def room_goes_in_whole_factors(spare: int, held: int, wanted: int, factor: int) -> bool:
    """A partial grant is a multiple of the factor, and leaves less than one factor of room.

    pre: spare >= 0 and 0 <= held < wanted and 1 <= factor <= 8
    post: _
    """
    factor = next(each for each in range(1, 9) if each == factor)  # keeps the arithmetic linear
    change = change_granted(spare, held, wanted, factor, 0)
    return held + change == wanted or (change % factor == 0 and 0 <= spare - change < factor)


@contract("agreement.same-cluster", elastic.granted_level, change_granted)
def grants_agree(
    budget: int, reserved: int, held: int, wanted: int, factor: int, forced: int
) -> bool:
    """The spec and the implementation grant the same.

    pre: 0 <= held <= reserved and budget >= 0 and wanted >= 0 and 1 <= factor <= 8 and forced >= 0
    post: _
    """
    factor = next(each for each in range(1, 9) if each == factor)
    level = elastic.granted_level(budget, reserved, held, wanted, factor, forced)
    return level == held + change_granted(budget - reserved, held, wanted, factor, forced)


def _ledger(budget: int, reserved: int) -> Ledger:
    ledger = Ledger(budget)
    ledger.reserved = reserved
    return ledger


@contract("capacity.fits", Ledger.reserve)
def reserve_is_granted_in_full(budget: int, reserved: int, size: int) -> bool:
    """Reserve takes its whole size, 0 included, and says truly whether the node is within budget.

    pre: budget >= 0 and reserved >= 0 and size >= 0
    post: _
    """
    ledger = _ledger(budget, reserved)
    within = ledger.reserve(Journal(), size)
    return ledger.reserved == reserved + size and within == (reserved + size <= budget)


@contract("elastic.sums", Ledger.request)
def a_request_keeps_the_sums(
    budget: int, others: int, held: int, buffer: int, pressure: int, amount: int, migrating: bool
) -> bool:
    """After a request, the workload is as the spec has it, and the ledger is the sum over it.

    pre: budget >= 0 and others >= 0 and 0 <= buffer <= held and pressure >= 0 and amount >= 0
    post: _
    """
    old = Workload("cpu", 0, 0, held, buffer, pressure)
    request = Request("n1", "vm", amount, starting_migration=migrating)
    ledger = _ledger(budget, others + held)
    ledger.buffer, ledger.pressure = buffer, pressure
    expected = elastic.after_request(old, ledger.account(), request)
    new = ledger.request(Journal(), old, request)
    return new == expected and ledger.account() == elastic.total(budget, others, [new])


@contract("elastic.sums", Ledger.start_migration, Ledger.remove)
def migration_and_removal_leave_no_residue(
    budget: int, others: int, held: int, buffer: int
) -> bool:
    """Starting a migration drops the buffer and accounts for the rest; removal undoes all.

    pre: budget >= 0 and others >= 0 and 0 <= buffer <= held
    post: _
    """
    journal, ledger, old = Journal(), _ledger(budget, others), Workload("cpu", 0, 0, held, buffer)
    ledger.admit(journal, old)
    new = ledger.start_migration(journal, old)
    summed = new == elastic.migrating(old) and ledger.account() == elastic.total(
        budget, others, [new]
    )
    ledger.remove(journal, new)
    return summed and ledger.account() == Account(budget, others)


@contract("purity.dry-run", Journal.assign, Transaction.__exit__)
def only_committed_trials_last(
    reserved: int, first: int, second: int, inner: bool, outer: bool
) -> bool:
    """Of two nested reservations, one lasts only if every transaction around it is committed.

    pre: reserved >= 0 and first >= 0 and second >= 0
    post: _
    """
    journal, ledger = Journal(), _ledger(0, reserved)
    with journal.transaction() as outside:
        ledger.reserve(journal, first)
        with journal.transaction() as inside:
            ledger.reserve(journal, second)
            if inner:
                inside.commit()
        if outer:
            outside.commit()
    return ledger.reserved == reserved + ((first + (second if inner else 0)) if outer else 0)


@contract("capacity.fits", overcommitted, capacity)
def a_budget_is_rounded_down_once(memory: int, kept: int, numerator: int, denominator: int) -> bool:
    """A budget is the largest whole number within the ratio of what is not reserved, on both sides.

    pre: 0 <= kept <= memory and 1 <= numerator <= 4 and 1 <= denominator <= 4
    post: _
    """
    up, down = (next(n for n in range(1, 5) if n == each) for each in (numerator, denominator))
    node = NodeSpec(
        "n1", memory_mb=memory, reserved=Reserved(memory_mb=kept), overcommit=(up, down)
    )
    budget = capacity(node).memory
    within = budget * down <= (memory - kept) * up < (budget + 1) * down
    return within and budget == overcommitted(memory - kept, (up, down))
