"""What a planted fault is."""

from dataclasses import dataclass

from allocheck.checks.planted.patches import Patch


@dataclass(frozen=True)
class Fault:
    name: str
    rule: str  # the rule that it most plainly breaks; no engine is told
    mistake: str
    patches: tuple[Patch, ...]


def fault(name: str, rule: str, mistake: str, target: str, *edits: str) -> Fault:
    return Fault(name, rule, mistake, (Patch(f"impl.{target}", *edits),))
