"""A contract: a claim about real functions, written as a function that must return True.

The first paragraph of its docstring is the claim in words, and its `pre:` lines are its bounds.
So `crosshair check` runs each as it stands.
"""

import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass

from allocheck.checks.planted.patches import address_of
from allocheck.checks.violations import digest_id

Claim = Callable[..., bool]
Function = Callable[..., object]
CONTRACTS: dict[str, "Contract"] = {}


@dataclass(frozen=True)
class Contract:
    name: str
    rule: str  # the rule that a refutation is filed under
    functions: tuple[Function, ...]  # those that it is about
    claim: Claim
    # CrossHair cannot finish on bits, tables, floats or parsers. There, every value is tried.
    is_exhaustive: bool

    @property
    def on(self) -> list[str]:
        return [address_of(function) for function in self.functions]

    @property
    def finding_id(self) -> str:
        return digest_id(self.rule, ("contract", self.name))

    @property
    def words(self) -> str:
        return " ".join((inspect.getdoc(self.claim) or "").partition("\n\n")[0].split())

    @property
    def bounds(self) -> str:
        lines = (inspect.getdoc(self.claim) or "").splitlines()
        return "; ".join(line[5:] for line in lines if line.startswith("pre: ")) or "none"

    @property
    def domains(self) -> list[range]:
        """Of an exhaustive one, whose bounds read `0 <= name < 9`."""
        bounds = re.findall(r"(\d+) <= (\w+) < (\d+)", self.bounds)
        by_name = {name: range(int(low), int(high)) for low, name, high in bounds}
        return [by_name[name] for name in inspect.signature(self.claim).parameters]


def contract(rule: str, *on: Function, exhaustive: bool = False) -> Callable[[Claim], Claim]:
    def register(claim: Claim) -> Claim:
        name = claim.__name__.replace("_", "-")
        CONTRACTS[name] = Contract(name, rule, on, claim, exhaustive)
        return claim

    return register
