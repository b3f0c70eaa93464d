"""The reservation ledger adds up, and grants what it must and no more."""

from collections.abc import Iterator

from allocheck.checks.rules.base import Breach, state_rule, step_rule
from allocheck.checks.rules.step import Step
from allocheck.spec.model import Account, Workload
from allocheck.spec.model import events as ev
from allocheck.spec.preemption.elastic import accounts
from allocheck.spec.preemption.ledger_events import workload_after


@state_rule(
    "elastic.sums",
    "A node's reserved, buffer and pressure are the sums over its workloads and allocations, and "
    "its budget is its capacity times its overcommit ratio.",
    rank=3010,
    evidence="The scheduler plugin of neondatabase/autoscaling: a node's state is the sum over "
    "its pods.",
    severity="critical",
)
def sums(step: Step) -> Iterator[Breach]:
    for name, expected in accounts(step.after).items():
        if expected != (observed := step.after.accounts.get(name)):
            yield Breach(f"{name} has {_in_words(expected)}", f"it has {_in_words(observed)}")


@step_rule(
    "elastic.grant",
    "A workload is admitted only within budget, unless it is found running. An increase gets the "
    "node's room in whole factors, or its forced minimum if that is more; the rest is pressure.",
    rank=3000,
    evidence="The scheduler plugin of neondatabase/autoscaling: its handling of a request.",
)
def grant(step: Step) -> Iterator[Breach]:
    event = step.event
    if isinstance(event, ev.LedgerEvent):
        due = workload_after(step.before, event)
        if due != (held := step.after.nodes[event.node].workloads.get(event.workload)):
            yield Breach(f"{event.workload} has {_in_words(due)}", f"it has {_in_words(held)}")


def _in_words(record: Account | Workload | None) -> str:
    if record is None:
        return "no record"
    skipped = ("resource", "least", "most")
    fields = {name: value for name, value in vars(record).items() if name not in skipped}
    return ", ".join(f"{name.replace('_', ' ')} {value}" for name, value in fields.items())
