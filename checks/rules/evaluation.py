"""The scheduler itself keeps going."""

from collections.abc import Iterator

from allocheck.checks.rules.base import Breach, Rule, Severity, state_rule
from allocheck.spec.model import Cluster, IncidentKind

_EVIDENCE: dict[IncidentKind, str] = {
    "crash": "The changelog lists each panic that ends a server as a bug.",
    "panic": "Source: `Process` recovers from a panic, and logs it as a bug to report.",
    "restless": "Docs, how scheduling works: an evaluation follows from a change of state.",
    "plan-attempts": "Docs, how scheduling works: a plan is refused when schedulers collide.",
    "wrong-scheduler": "Docs, schedulers.",
}


def _never(kind: IncidentKind, rule_id: str, statement: str, expected: str) -> Rule:
    def check(cluster: Cluster) -> Iterator[Breach]:
        for incident in cluster.incidents:
            if incident.kind == kind:
                yield Breach(expected, incident.detail)

    severity: Severity = "critical" if kind in ("crash", "panic", "restless") else "major"
    return state_rule(rule_id, statement, evidence=_EVIDENCE[kind], severity=severity)(check)


no_crash = _never(
    "crash", "evaluation.no-crash", "The server stays up.", "the server survives the event"
)
no_panic = _never(
    "panic",
    "evaluation.no-panic",
    "No evaluation panics, or ends in an error.",
    "every evaluation runs to its end",
)
comes_to_rest = _never(
    "restless",
    "evaluation.comes-to-rest",
    "After an event, the scheduler comes to rest.",
    "evaluations stop coming",
)
plan_attempts = _never(
    "plan-attempts",
    "evaluation.plan-attempts",
    "A scheduler that works alone never runs out of attempts to get a plan accepted.",
    "a plan made on the current state is accepted",
)
right_scheduler = _never(
    "wrong-scheduler",
    "evaluation.right-scheduler",
    "A job is evaluated by the scheduler for its type.",
    "each type of job has its own scheduler",
)
