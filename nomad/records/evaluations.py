"""Evaluations, and the metrics in which a scheduler says how it searched for a node."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from msgspec import field

from allocheck.nomad.records.base import Record, Stored, unix_time
from allocheck.spec.model import metrics as model
from allocheck.spec.model.constants import SCORE_ONE

_DIMENSIONS = {"port": "ports", "network": "ports", "device": "devices", "core": "cores"}
_TERMS = {
    "binpack": "fit", "job-anti-affinity": "anti-affinity", "node-reschedule-penalty": "penalty",
    "node-affinity": "affinity", "allocation-spread": "spread", "devices": "devices",
    "preemption": "preemption",
}  # fmt: skip


class NodeScore(Record):
    node_id: str
    norm_score: float
    scores: dict[str, float]


class Shortfall(Record):
    cpu: int = field(name="CPU")
    memory: int = field(name="MemoryMB")


class Metrics(Record):
    nodes_evaluated: int
    nodes_available: dict[str, int]
    nodes_filtered: int
    constraint_filtered: dict[str, int]
    class_filtered: dict[str, int]
    nodes_exhausted: int
    dimension_exhausted: dict[str, int]
    class_exhausted: dict[str, int]
    resources_exhausted: dict[str, Shortfall]  # by task
    coalesced_failures: int
    scores: list[NodeScore] = field(name="ScoreMetaData")


class Evaluation(Stored):
    status: str
    status_description: str
    triggered_by: str
    wait_until: str
    modify_time_ns: int
    type: str
    node_id: str
    deployment_id: str
    snapshot_index: int
    blocked_eval: str
    next_eval: str
    escaped_computed_class: bool
    class_eligibility: dict[str, bool]
    failures: dict[str, Metrics] = field(name="FailedTGAllocs")  # by group
    queued_allocations: dict[str, int]

    @property
    def due_at(self) -> float | None:
        """For one that waits for a timer, the Unix time at which it rings."""
        return unix_time(self.wait_until) if self.status == "pending" and self.wait_until else None


def read_refusal(evaluation: Evaluation) -> dict[str, frozenset[str]]:
    """By group, the resources that the nodes were short of."""
    return {
        group: frozenset(
            next((word for text, word in _DIMENSIONS.items() if text in dimension), dimension)
            for dimension in metrics.dimension_exhausted
        )
        for group, metrics in evaluation.failures.items()
    }


def read_metrics(evaluation: Evaluation) -> model.Metrics:
    failures = {
        group: model.Failure(
            read_available(it),
            it.nodes_evaluated,
            it.nodes_filtered,
            sum(it.constraint_filtered.values()),
            it.nodes_exhausted,
            sum(it.dimension_exhausted.values()),
            1 + it.coalesced_failures,
            Counter(it.class_filtered) + Counter(it.class_exhausted),
            {
                dimension: sum(getattr(task, dimension) for task in it.resources_exhausted.values())
                for dimension in ("cpu", "memory")
                if dimension in it.dimension_exhausted
            },
        )
        for group, it in evaluation.failures.items()
    }
    queued = {group: count for group, count in evaluation.queued_allocations.items() if count}
    return model.Metrics(failures, queued, bool(evaluation.blocked_eval))


def read_available(metrics: Metrics) -> dict[str, int]:
    return {datacenter: count for datacenter, count in metrics.nodes_available.items() if count}


def read_blocked(evaluation: Evaluation, classes: Mapping[str, str]) -> model.Blocked:
    """`classes` has each node's computed class."""
    verdicts = evaluation.class_eligibility
    eligible = {node: verdicts[it] for node, it in classes.items() if it in verdicts}
    return model.Blocked(evaluation.escaped_computed_class, eligible)


def read_terms(metrics: Metrics, node_id: str) -> dict[str, int]:
    """Empty where the node is not among the best few, which alone are recorded."""
    scores = next((it.scores for it in metrics.scores if it.node_id == node_id), {})
    return {it: round(scores.get(key, 0) * SCORE_ONE) for key, it in _TERMS.items() if scores}


def by_job(evaluations: Iterable[Evaluation], base: str = "default") -> dict[str, list[Evaluation]]:
    """Each job's evaluations, in the order in which they last changed."""
    found: dict[str, list[Evaluation]] = {}
    for each in sorted(evaluations, key=lambda it: it.modify_index):
        found.setdefault(each.job(base), []).append(each)
    return found


def is_blocked(evaluations: Sequence[Evaluation]) -> bool:
    """Of one job. A later success ends the tracking of a blocked evaluation, but not its status."""
    succeeded = (it for it in evaluations if it.status == "complete" and not it.failures)
    since = max((it.modify_index for it in succeeded), default=0)
    return any(it.status == "blocked" and it.create_index > since for it in evaluations)
