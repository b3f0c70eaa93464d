"""One step in the server's own terms, for a report: its evaluations, their placement metrics, its
stops and its log. `Target.account` gives these lines."""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from operator import attrgetter

from allocheck.errors import TargetError
from allocheck.nomad.driver.debug_log import scheduler_lines
from allocheck.nomad.driver.names import Names
from allocheck.nomad.driver.queries import get, listed
from allocheck.nomad.records.allocs import AllocStub, Placement
from allocheck.nomad.records.base import Stored
from allocheck.nomad.records.evaluations import Evaluation, Metrics
from allocheck.nomad.wire import Http
from allocheck.spec.model import Cluster

_MOST_LINES = 60  # of the records, and again of the log
_WIDEST = 400
_MOST_ALLOCS_READ = 20  # each takes a call
_age = attrgetter("create_index", "job_id")


def account_of(
    http: Http | None, names: Names, before: Cluster, log: Sequence[str]
) -> tuple[str, ...]:
    """`before` is the cluster before the step, and `log` what the server wrote during it. A
    server that has ended has no `http`, and leaves only its log."""
    records: list[str] = []
    with suppress(TargetError):
        for line in _records(http, names, before) if http else ():
            records.append(line)  # one by one, to keep those before a failure
    logged = [f"log: {line}" for line in scheduler_lines(log, names)]
    return (*_bounded(records), *_bounded(logged))


def _bounded(lines: list[str]) -> Iterator[str]:
    """Both ends are kept: a crash is at the end, and its cause near the start."""
    if len(lines) > _MOST_LINES:
        half = _MOST_LINES // 2
        lines = [*lines[:half], f"... {len(lines) - 2 * half:,} more lines", *lines[-half:]]
    return (line if len(line) <= _WIDEST else f"{line[: _WIDEST - 3]}..." for line in lines)


def _records(http: Http, names: Names, before: Cluster) -> Iterator[str]:
    stubs = listed(http, AllocStub, "allocations", names.namespaces)
    stubs.sort(key=lambda it: (it.create_index, it.name, it.job_id))
    for stub in stubs:
        name = names.job(stub.namespace, stub.name)  # which begins with its job's ID
        names.learn_alloc(stub.id, name, stub.canary, stub.node_name)
    for each in sorted(listed(http, Stored, "deployments", names.namespaces), key=_age):
        names.learn_deployment(each.id, each.job(names.namespaces[0]))
    # One that goes on waiting is told too: that the step did not wake it may be the whole fault.
    evaluations = [
        it
        for it in sorted(listed(http, Evaluation, "evaluations", names.namespaces), key=_age)
        if it.modify_index > before.commits or it.status in ("blocked", "pending")
    ]
    for evaluation in evaluations:
        names.evaluation(evaluation.id)  # numbered in order, before one mentions another
    placed = [it for it in stubs if it.id not in before.allocs]
    if all(it.modify_index <= before.commits for it in evaluations):
        yield "no evaluation was made or changed"
    for evaluation in evaluations:
        yield _heading(evaluation, names, before.commits)
        for stub in (it for it in placed[:_MOST_ALLOCS_READ] if it.eval_id == evaluation.id):
            record = get(http, Placement, f"allocation/{stub.id}", namespace=stub.namespace)
            yield from _placement(record, names)
        for group, metrics in sorted(evaluation.failures.items()):
            count = 1 + metrics.coalesced_failures
            yield f"  could not place {count} of group {group}: {_search(metrics, names)}"
    if len(placed) > _MOST_ALLOCS_READ:
        yield f"placements not shown: {len(placed) - _MOST_ALLOCS_READ:,}"
    yield from _stops(stubs, names, before)


def _heading(evaluation: Evaluation, names: Names, since: int) -> str:
    age = " from an earlier step" * (evaluation.create_index <= since)
    age += ", unchanged" * (evaluation.modify_index <= since)
    node = f" of {names.within(evaluation.node_id)}" if evaluation.node_id else ""
    state = [evaluation.status]
    if description := evaluation.status_description:
        state[0] += f" ({names.within(description)})"
    if evaluation.due_at is not None:
        state.append(f"waits {max(0, round(evaluation.due_at - time.time()))} s")
    if evaluation.status == "blocked":
        state += _wakers(evaluation)
    if evaluation.blocked_eval:
        state.append(f"leaves {names.evaluation(evaluation.blocked_eval)} blocked")
    if evaluation.next_eval:
        state.append(f"is followed by {names.evaluation(evaluation.next_eval)}")
    return (
        f"{names.evaluation(evaluation.id)}{age}: {evaluation.type} job "
        f"{names.job(evaluation.namespace, evaluation.job_id)}, "
        f"triggered by {evaluation.triggered_by}{node}: {'; '.join(state)}"
    )


def _wakers(evaluation: Evaluation) -> list[str]:
    """A class is a digest of a node's properties, so only their number is worth telling."""
    if evaluation.escaped_computed_class:
        return ["any node may wake it"]
    classes = evaluation.class_eligibility.values()
    return [f"node classes: {sum(classes)} eligible of {len(classes)} seen"] if classes else []


def _placement(record: Placement, names: Names) -> Iterator[str]:
    yield f"  placed {names.within(record.id)}: {_search(record.metrics, names)}"
    for node in record.metrics.scores:
        terms = [f"{name} {it:.3f}" for name, it in sorted(node.scores.items()) if it]
        yield f"    {names.within(node.node_id)} scores {node.norm_score:.3f}{_aside(terms)}"


def _search(metrics: Metrics, names: Names) -> str:
    evaluated = metrics.nodes_evaluated
    parts = [f"{evaluated} node{'s' * (evaluated != 1)} evaluated"]
    if not evaluated:
        available = _counts(metrics.nodes_available)
        parts.append(f"available: {', '.join(available) or 'none'}")
    for verb, total, reasons in (
        ("filtered", metrics.nodes_filtered, metrics.constraint_filtered),
        ("exhausted", metrics.nodes_exhausted, metrics.dimension_exhausted),
    ):
        if total:
            parts.append(f"{total} {verb}{_aside(_counts(reasons))}")
    return names.within(", ".join(parts))


def _stops(stubs: Iterable[AllocStub], names: Names, before: Cluster) -> Iterator[str]:
    for stub in stubs:
        old = before.allocs.get(stub.id)
        # A failure that awaits room may read `stop` to the server, and `run` to the spec.
        if old and stub.modify_index <= before.commits:
            continue
        if stub.desired != (old.desired if old else "run"):
            verb = {"evict": "evicted", "stop": "stopped"}.get(stub.desired, "revived")
            reason = stub.desired_description or "no description"
            yield names.within(f"{verb} {stub.id}: {reason}")


def _counts(counts: Mapping[str, int]) -> list[str]:
    return [f"{name}: {count}" for name, count in sorted(counts.items())]


def _aside(parts: Sequence[str]) -> str:
    return f" ({', '.join(parts)})" if parts else ""
