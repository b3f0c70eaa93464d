"""Finding the nodes and jobs that an operator names on the command line."""

import difflib
import itertools
from collections.abc import Collection, Container

from allocheck.errors import InputError
from allocheck.spec.allocation.feasibility import resolve
from allocheck.spec.model import Cluster, Job, Node, join_id, replace
from allocheck.spec.model.events import Scale
from allocheck.spec.model.ranges import MAX_COUNT

_PROPERTIES = {
    "node": "node.unique.name", "datacenter": "node.datacenter", "class": "node.class",
    "pool": "node.pool",
}  # fmt: skip
_SHORTEST_ID = 4


def nodes_by(cluster: Cluster, key: str, flag: str) -> dict[str, list[str]]:
    """By each value of a property, the nodes that have it."""
    scope, dot, rest = key.partition(".")
    if (path := _PROPERTIES.get(key.lower())) is None:
        if scope.lower() not in ("meta", "attr") or not rest:
            raise InputError(f"{flag}: expected {', '.join(_PROPERTIES)}, meta.KEY or attr.KEY")
        path = scope.lower() + dot + rest
    found: dict[str, list[str]] = {}
    for name, node in sorted(cluster.nodes.items()):
        if (value := resolve(f"${{{path}}}", node)) is not None:
            found.setdefault(value, []).append(name)
    if not found:
        raise InputError(f"{flag}: no node has {key}")
    return dict(sorted(found.items()))


def nodes_named(cluster: Cluster, text: str, flag: str) -> list[str]:
    """The nodes that a name, the start of an ID, or KEY=VALUE means. `flag` is for errors."""
    flag, (key, equals, value) = f"{flag} {text}", text.partition("=")
    if text in cluster.nodes:
        return [text]
    if equals:
        by_value = nodes_by(cluster, key, flag)
        if value not in by_value:
            raise InputError(f"{flag}: no node has that value{_hint(value, by_value)}")
        return by_value[value]
    found = [name for name, it in cluster.nodes.items() if it.id.startswith(text.lower())]
    if len(found) != 1 or len(text) < _SHORTEST_ID:
        raise InputError(f"{flag}: no one node has that name or ID{_hint(text, cluster.nodes)}")
    return found


def copies_of(cluster: Cluster, text: str) -> list[Node]:
    """The new nodes that `--add NODE` or `--add NODE=COUNT` asks for."""
    name, _, count = text.rpartition("=") if "=" in text else (text, "", "1")
    if not _is_count(count, 1, 10_000):
        raise InputError(f"--add {text}: expected NODE or NODE=COUNT, with a count up to 10000")
    return copies(cluster.nodes[nodes_named(cluster, name, "--add")[0]], int(count), cluster.nodes)


def copies(model: Node, count: int, taken: Container[str]) -> list[Node]:
    fresh = replace(model, id="", status="ready", eligible=True, drain=None, recorded_ports=())
    names = (f"{model.name}+{number}" for number in itertools.count(1))
    free = itertools.islice((it for it in names if it not in taken), count)
    return [replace(fresh, name=it) for it in free]


def job_named(cluster: Cluster, text: str, namespace: str) -> Job | None:
    return cluster.jobs.get(join_id(namespace, text)) or cluster.jobs.get(text)


def scaling(cluster: Cluster, text: str, namespace: str) -> Scale:
    """The event for `--scale JOB.GROUP=COUNT`, or `JOB=COUNT` for a job with one group."""
    name, _, count = text.rpartition("=")
    if not _is_count(count, 0, MAX_COUNT):
        raise InputError(
            f"--scale {text}: expected JOB.GROUP=COUNT, with a count up to {MAX_COUNT}"
        )
    groups = {
        f"{job.id}.{it.name}": (job, it) for job in cluster.jobs.values() for it in job.groups
    }
    if (job := job_named(cluster, name, namespace)) and len(job.groups) == 1:
        name = f"{job.id}.{job.groups[0].name}"
    if (found := groups.get(join_id(namespace, name)) or groups.get(name)) is None:
        raise InputError(
            f"--scale {text}: no such job and group that runs by itself{_hint(name, groups)}"
        )
    job, group = found
    if job.stopped or (job.type == "system" and int(count) > 1):
        why = "it is stopped" if job.stopped else "a system job has a count of 0 or 1"
        raise InputError(f"--scale {text}: {why}")
    return Scale(job.id, group.name, int(count))


def no_such_job(cluster: Cluster, text: str) -> InputError:
    return InputError(f"{text}: no such file, and no such job{_hint(text, cluster.jobs)}")


def _is_count(text: str, least: int, most: int) -> bool:
    return text.isascii() and text.isdigit() and len(text) < 9 and least <= int(text) <= most


def _hint(text: str, known: Collection[str]) -> str:
    close = difflib.get_close_matches(text[:100], known, n=1, cutoff=0.5)
    return f"; did you mean {close[0]}?" if close else ""
