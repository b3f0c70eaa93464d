"""A contract: a claim about real functions, written as a function that must return True.

The first paragraph of its docstring is the claim in words, and its `pre:` lines are its bounds.
"""

import inspect
from collections.abc import Callable, Sequence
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
    # For bit operations, which CrossHair cannot finish: every value of each argument.
    domains: tuple[range, ...] | None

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
        if self.domains:
            names = inspect.signature(self.claim).parameters
            pairs = zip(names, self.domains, strict=True)
            return "; ".join(f"{it.start} <= {name} < {it.stop}" for name, it in pairs)
        lines = (inspect.getdoc(self.claim) or "").splitlines()
        return "; ".join(line[5:] for line in lines if line.startswith("pre: ")) or "none"


def contract(rule: str, *on: Function, every: Sequence[range] = ()) -> Callable[[Claim], Claim]:
    def register(claim: Claim) -> Claim:
        name = claim.__name__.replace("_", "-")
        CONTRACTS[name] = Contract(name, rule, on, claim, tuple(every) or None)
        return claim

    return register
