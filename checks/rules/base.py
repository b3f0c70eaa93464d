"""What a rule is: a promise, its evidence, its exemptions, and a function that finds breaches."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal

from allocheck.checks.rules.step import Step
from allocheck.spec.model import Alloc, Cluster

Scope = Literal["state", "rest", "step"]
# The worst first. Critical: a crash, healthy work stopped, or a resource given twice. Major: work
# that is missing, stuck or misplaced. Minor: a wrong counter or reason.
Severity = Literal["critical", "major", "minor"]


@dataclass(frozen=True)
class Breach:
    expected: str
    observed: str


@dataclass(frozen=True)
class Exemption:
    """A way in which a rule declines to judge. The rule yields it each time, and it is counted.

    It is for what a scheduler may do, or what cannot be seen from outside. What Nomad does wrong
    is a catalogued fault instead.
    """

    name: str
    condition: str
    evidence: str


Verdict = Breach | Exemption


@dataclass(frozen=True)
class Rule:
    id: str
    statement: str
    scope: Scope
    check: Callable[[Step], Iterable[Verdict]]
    evidence: str
    exemptions: tuple[Exemption, ...] = ()
    # Whether a run can go on after a breach without later ones being mere consequences.
    harmless: bool = False
    severity: Severity = "major"

    @property
    def family(self) -> str:
        return self.id.partition(".")[0]


def state_rule(
    rule_id: str,
    statement: str,
    *,
    evidence: str,
    exemptions: tuple[Exemption, ...] = (),
    at_rest: bool = False,
    harmless: bool = False,
    severity: Severity = "major",
) -> Callable[[Callable[[Cluster], Iterable[Verdict]]], Rule]:
    """A rule that needs no history."""
    scope: Scope = "rest" if at_rest else "state"
    return lambda check: Rule(
        rule_id,
        statement,
        scope,
        lambda step: check(step.after),
        evidence,
        exemptions,
        harmless,
        severity,
    )


def step_rule(
    rule_id: str,
    statement: str,
    *,
    evidence: str,
    exemptions: tuple[Exemption, ...] = (),
    harmless: bool = False,
    scope: Scope = "step",
    severity: Severity = "major",
) -> Callable[[Callable[[Step], Iterable[Verdict]]], Rule]:
    """With another `scope`, the rule also holds for a step in which nothing happened."""
    return lambda check: Rule(
        rule_id, statement, scope, check, evidence, exemptions, harmless, severity
    )


def names(allocs: Iterable[Alloc]) -> str:
    return ", ".join(sorted(alloc.address for alloc in allocs))


def live_by_node(cluster: Cluster) -> dict[str, list[Alloc]]:
    by_node: dict[str, list[Alloc]] = {}
    for alloc in cluster.allocs.values():
        if alloc.live:
            by_node.setdefault(alloc.node, []).append(alloc)
    return by_node
