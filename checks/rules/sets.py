"""The three sets of rules: what any scheduler owes, in two parts, and Nomad's own policy."""

from typing import Literal

from allocheck.checks.rules.base import Rule

RuleSet = Literal["safety", "liveness", "nomad"]
# By family or ID. A rule that is not listed is policy, so a new one troubles no other scheduler.
_SETS: dict[str, RuleSet] = dict.fromkeys(
    (
        "intake", "purity", "constraints", "elastic", "capacity.fits", "capacity.as-asked",
        "ports.as-asked", "ports.exclusive", "ports.kept-in-place", "cores",
        "devices.as-asked", "devices.exclusive", "devices.kept-in-place",
        "volumes.on-node", "volumes.single-writer", "volumes.reachable", "volumes.node-limit",
        "count.at-most", "count.justified", "count.names", "count.finished-stays-finished",
        "system.once-a-node", "evaluation.no-crash", "evaluation.no-panic",
    ),
    "safety",
)  # fmt: skip
_SETS |= dict.fromkeys(
    (
        "progress.placed", "progress.wakes", "progress.lost", "system.every-node",
        "evaluation.comes-to-rest", "evaluation.finishes",
    ),
    "liveness",
)  # fmt: skip


def set_of(rule: Rule) -> RuleSet:
    return _SETS.get(rule.id) or _SETS.get(rule.family, "nomad")
