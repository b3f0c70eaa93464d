"""The scheduler itself keeps going.

A target reports what went wrong inside it as incidents. Each rule here forbids one kind.
"""

from collections.abc import Iterator

from allocheck.checks.rules.base import Breach, state_rule
from allocheck.checks.rules.step import Step
from allocheck.spec.model import IncidentKind


def incidents(step: Step, kind: IncidentKind, expected: str) -> Iterator[Breach]:
    """`expected` may name the incident's `{where}`."""
    for incident in step.after.incidents:
        if incident.kind == kind:
            yield Breach(expected.format(where=incident.where), incident.detail)


@state_rule(
    "evaluation.no-crash",
    "The server stays up.",
    rank=1010,
    only_if="has_incidents",
    evidence="The changelog lists each panic that ends a server as a bug.",
    severity="critical",
)
def no_crash(step: Step) -> Iterator[Breach]:
    return incidents(step, "crash", "the server survives the event")


@state_rule(
    "evaluation.no-panic",
    "No evaluation panics, or ends in an error.",
    rank=1020,
    only_if="has_incidents",
    evidence="Source: `Process` recovers from a panic, and logs it as a bug to report.",
    severity="critical",
)
def no_panic(step: Step) -> Iterator[Breach]:
    return incidents(step, "panic", "every evaluation runs to its end")


@state_rule(
    "evaluation.plan-attempts",
    "A scheduler that works alone never runs out of attempts to get a plan accepted.",
    rank=1030,
    only_if="has_incidents",
    evidence="Docs, how scheduling works: a plan is refused when schedulers collide.",
)
def plan_attempts(step: Step) -> Iterator[Breach]:
    return incidents(step, "plan-attempts", "a plan made on the current state is accepted")


@state_rule(
    "evaluation.comes-to-rest",
    "After an event, the scheduler comes to rest.",
    rank=1040,
    only_if="has_incidents",
    evidence="Docs, how scheduling works: an evaluation follows from a change of state.",
    severity="critical",
)
def comes_to_rest(step: Step) -> Iterator[Breach]:
    return incidents(step, "restless", "evaluations stop coming")


@state_rule(
    "evaluation.finishes",
    "An evaluation that is due runs to an end: it does not stay pending.",
    rank=1045,
    only_if="has_incidents",
    evidence="Docs, how scheduling works: the broker delivers each evaluation at least once.",
    severity="critical",
)
def finishes(step: Step) -> Iterator[Breach]:
    return incidents(step, "stalled", "every evaluation is processed")


@state_rule(
    "evaluation.right-scheduler",
    "A job is evaluated by the scheduler for its type.",
    rank=1050,
    only_if="has_incidents",
    evidence="Docs, schedulers.",
)
def right_scheduler(step: Step) -> Iterator[Breach]:
    return incidents(step, "wrong-scheduler", "each type of job has its own scheduler")
