"""One resource of one node: its budget, and running sums of what is reserved from it."""

from allocheck.impl.journal import Journal
from allocheck.spec.model import Account, Workload, replace
from allocheck.spec.model.events import Request


def change_granted(spare: int, held: int, wanted: int, factor: int, forced_minimum: int) -> int:
    """By how much a reservation changes, for allocations and elastic workloads alike. `spare` is
    negative on a node that is over budget."""
    increase = wanted - held
    allowed = spare - spare % factor if spare > 0 else 0
    if held + allowed < forced_minimum:
        allowed = forced_minimum - held
    return increase if increase < allowed else allowed


def overcommitted(total: int, ratio: tuple[int, int]) -> int:
    """Rounded once, on the budget, so that no sequence of requests leaves a residue."""
    return total * ratio[0] // ratio[1]


class Ledger:
    __slots__ = ("accounted_for", "budget", "buffer", "pressure", "reserved")

    def __init__(self, budget: int) -> None:
        self.budget = budget
        self.reserved = self.buffer = self.pressure = self.accounted_for = 0

    def account(self) -> Account:
        return Account(self.budget, self.reserved, self.buffer, self.pressure, self.accounted_for)

    def reserve(self, journal: Journal, amount: int) -> bool:
        """A request whose factor and forced minimum are its size, so it is granted in full. Says
        whether the node is still within budget, and the caller commits or not."""
        change = change_granted(self.budget - self.reserved, 0, amount, amount or 1, amount)
        if journal.depth:
            journal.assign(self, "reserved", self.reserved + change)
        else:  # every placement comes here three times
            self.reserved += change
        return self.reserved <= self.budget

    def release(self, journal: Journal, amount: int) -> None:
        journal.assign(self, "reserved", self.reserved - amount)

    def admit(self, journal: Journal, workload: Workload) -> bool:
        journal.assign(self, "buffer", self.buffer + workload.buffer)
        return self.reserve(journal, workload.reserved)

    def request(self, journal: Journal, workload: Workload, request: Request) -> Workload:
        held, spare = workload.reserved, self.budget - self.reserved
        change = change_granted(spare, held, request.amount, request.factor, request.forced_minimum)
        if request.starting_migration and change > 0:
            change = 0
        pressure = request.amount - held - change
        journal.assign(self, "reserved", self.reserved + change)
        journal.assign(self, "buffer", self.buffer - workload.buffer)
        journal.assign(self, "pressure", self.pressure + pressure - workload.pressure)
        return replace(workload, reserved=held + change, buffer=0, pressure=pressure)

    def start_migration(self, journal: Journal, workload: Workload) -> Workload:
        in_use = workload.reserved - workload.buffer
        self.remove(journal, workload)
        self.reserve(journal, in_use)
        journal.assign(self, "accounted_for", self.accounted_for + in_use)
        return replace(workload, reserved=in_use, buffer=0, pressure=0, migrating=True)

    def remove(self, journal: Journal, workload: Workload) -> None:
        self.release(journal, workload.reserved)
        journal.assign(self, "buffer", self.buffer - workload.buffer)
        journal.assign(self, "pressure", self.pressure - workload.pressure)
        if workload.migrating:
            journal.assign(self, "accounted_for", self.accounted_for - workload.reserved)
