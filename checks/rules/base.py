"""What a rule is: a promise, its evidence, its exemptions, and a function that finds breaches.

A rule is declared by the decorator that says what it needs to look at:

- `node_rule`: any state, one node at a time. The judge skips the nodes that a step left alone.
- `state_rule`: any state.
- `rest_rule`: a state at rest. It must also hold for a step in which nothing happened.
- `step_rule`: an event, and the cluster on either side of it.

One cause often breaks several rules in one step, and a later one is reported only if it can be
broken alone. So rules are judged by `rank`, from those nearest to a cause to its consequences:

    1000  the scheduler itself went wrong       6000  something was left undone
    2000  it did not take what was sent         7000  a worse node was chosen
    3000  resources                             8000  derived state and records
    4000  constraints and victims               9000  disagreement with the reference
    5000  something was done without cause
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import Literal

from allocheck.checks.rules.step import Step

Scope = Literal["state", "rest", "step"]
# The worst first. Critical: a crash, healthy work stopped, or a resource given twice. Major: work
# that is missing, stuck or misplaced. Minor: a wrong counter or reason.
Severity = Literal["critical", "major", "minor"]
# Facts about a step, by their names in `Step`.
Fact = Literal[
    "placed", "placed_or_updated", "changed", "stopped",
    "has_deployments", "has_metrics", "has_incidents", "is_dry_run",
]  # fmt: skip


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
Check = Callable[[Step], Iterable[Verdict]]


@dataclass(eq=False)
class Rule:
    id: str
    statement: str
    rank: int
    evidence: str
    scope: Scope
    by_node: bool = False
    exemptions: tuple[Exemption, ...] = ()
    # Whether a run can go on after a breach without later ones being mere consequences.
    harmless: bool = False
    severity: Severity = "major"
    only_if: Fact | None = None  # a step without it has nothing for this rule, and skips it
    check: Check = field(init=False)

    def __call__(self, check: Check) -> "Rule":
        """As a decorator, the rule takes its check and joins `RULES`."""
        self.check = check
        DECLARED.append(self)
        return self

    @property
    def family(self) -> str:
        return self.id.partition(".")[0]


DECLARED: list[Rule] = []
step_rule = partial(Rule, scope="step")
rest_rule = partial(Rule, scope="rest")
state_rule = partial(Rule, scope="state")
node_rule = partial(Rule, scope="state", by_node=True)
