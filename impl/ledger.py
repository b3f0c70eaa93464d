"""One resource of one node: a budget, and how much of it is reserved."""

from allocheck.impl.journal import Journal


class Ledger:
    __slots__ = ("budget", "reserved")

    def __init__(self, budget: int) -> None:
        self.budget = budget
        self.reserved = 0

    def reserve(self, journal: Journal, amount: int) -> bool:
        """Always granted in full. Says whether the node is still within budget, and the caller
        commits or not."""
        journal.assign(self, "reserved", self.reserved + amount)
        return self.reserved <= self.budget

    def release(self, journal: Journal, amount: int) -> None:
        journal.assign(self, "reserved", self.reserved - amount)
