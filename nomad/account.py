"""A server's own account of one step: its evaluations, their placement metrics, and its stops."""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress

from allocheck.errors import TargetError
from allocheck.nomad.debug_log import scheduler_lines
from allocheck.nomad.from_nomad import unix_time
from allocheck.nomad.names import Names
from allocheck.nomad.wire import Http, Json
from allocheck.spec.model import Cluster

_MOST_LINES = 60  # of the records, and again of the log
_WIDEST = 400
_MOST_ALLOCS_READ = 20  # each takes a call
_SEQUELS = {"BlockedEval": "leaves {} blocked", "NextEval": "is followed by {}"}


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
    def listed(what: str) -> list[Json]:
        found = (it for each in names.namespaces for it in http.get(what, namespace=each))
        return sorted(found, key=lambda it: (it["CreateIndex"], it.get("Name", ""), it["JobID"]))

    stubs = listed("allocations")
    for stub in stubs:
        names.learn_alloc(stub)
    for deployment in listed("deployments"):
        names.learn_deployment(deployment)
    # One that goes on waiting is told too: that the step did not wake it may be the whole fault.
    evaluations = [
        it
        for it in listed("evaluations")
        if it["ModifyIndex"] > before.commits or it["Status"] in ("blocked", "pending")
    ]
    for evaluation in evaluations:
        names.evaluation(evaluation["ID"])  # numbered in order, before one mentions another
    placed = [it for it in stubs if it["ID"] not in before.allocs]
    if all(it["ModifyIndex"] <= before.commits for it in evaluations):
        yield "no evaluation was made or changed"
    for evaluation in evaluations:
        yield _heading(evaluation, names, before.commits)
        for stub in (it for it in placed[:_MOST_ALLOCS_READ] if it["EvalID"] == evaluation["ID"]):
            record = http.get(f"allocation/{stub['ID']}", namespace=stub["Namespace"])
            yield from _placement(record, names)
        for group, metrics in sorted((evaluation.get("FailedTGAllocs") or {}).items()):
            count = 1 + metrics.get("CoalescedFailures", 0)
            yield f"  could not place {count} of group {group}: {_search(metrics, names)}"
    if len(placed) > _MOST_ALLOCS_READ:
        yield f"placements not shown: {len(placed) - _MOST_ALLOCS_READ:,}"
    yield from _stops(stubs, names, before)


def _heading(evaluation: Json, names: Names, since: int) -> str:
    age = " from an earlier step" * (evaluation["CreateIndex"] <= since)
    age += ", unchanged" * (evaluation["ModifyIndex"] <= since)
    node = f" of {names.within(it)}" if (it := evaluation.get("NodeID")) else ""
    state = [evaluation["Status"]]
    if description := evaluation.get("StatusDescription"):
        state[0] += f" ({names.within(description)})"
    if evaluation["Status"] == "pending" and evaluation.get("WaitUntil"):
        state.append(f"waits {max(0, round(unix_time(evaluation['WaitUntil']) - time.time()))} s")
    if evaluation["Status"] == "blocked":
        state += _wakers(evaluation)
    state += [
        words.format(names.evaluation(evaluation[key]))
        for key, words in _SEQUELS.items()
        if evaluation.get(key)
    ]
    return (
        f"{names.evaluation(evaluation['ID'])}{age}: {evaluation['Type']} job "
        f"{names.job(evaluation['Namespace'], evaluation['JobID'])}, "
        f"triggered by {evaluation['TriggeredBy']}{node}: {'; '.join(state)}"
    )


def _wakers(evaluation: Json) -> list[str]:
    """A class is a digest of a node's properties, so only their number is worth telling."""
    if evaluation.get("EscapedComputedClass"):
        return ["any node may wake it"]
    classes = (evaluation.get("ClassEligibility") or {}).values()
    return [f"node classes: {sum(classes)} eligible of {len(classes)} seen"] if classes else []


def _placement(record: Json, names: Names) -> Iterator[str]:
    metrics = record.get("Metrics") or {}
    yield f"  placed {names.within(record['ID'])}: {_search(metrics, names)}"
    for node in metrics.get("ScoreMetaData") or ():
        terms = [f"{name} {it:.3f}" for name, it in sorted((node["Scores"] or {}).items()) if it]
        yield f"    {names.within(node['NodeID'])} scores {node['NormScore']:.3f}{_aside(terms)}"


def _search(metrics: Json, names: Names) -> str:
    evaluated = metrics.get("NodesEvaluated", 0)
    parts = [f"{evaluated} node{'s' * (evaluated != 1)} evaluated"]
    if not evaluated:
        available = _counts(metrics.get("NodesAvailable") or {})
        parts.append(f"available: {', '.join(available) or 'none'}")
    for verb, total, reasons in (
        ("filtered", "NodesFiltered", "ConstraintFiltered"),
        ("exhausted", "NodesExhausted", "DimensionExhausted"),
    ):
        if metrics.get(total):
            parts.append(f"{metrics[total]} {verb}{_aside(_counts(metrics.get(reasons) or {}))}")
    return names.within(", ".join(parts))


def _stops(stubs: Iterable[Json], names: Names, before: Cluster) -> Iterator[str]:
    for stub in stubs:
        old = before.allocs.get(stub["ID"])
        # A failure that awaits room may read `stop` to the server, and `run` to the spec.
        if old and stub["ModifyIndex"] <= before.commits:
            continue
        if stub["DesiredStatus"] != (old.desired if old else "run"):
            verb = {"evict": "evicted", "stop": "stopped"}.get(stub["DesiredStatus"], "revived")
            reason = stub.get("DesiredDescription") or "no description"
            yield names.within(f"{verb} {stub['ID']}: {reason}")


def _counts(counts: Mapping[str, int]) -> list[str]:
    return [f"{name}: {count}" for name, count in sorted(counts.items())]


def _aside(parts: Sequence[str]) -> str:
    return f" ({', '.join(parts)})" if parts else ""
