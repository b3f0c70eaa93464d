"""Two clusters that must be equal: around a dry run, and beside the reference."""

from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass

from allocheck.checks.rules.base import Breach, Step, state_rule, step_rule
from allocheck.spec.cluster import Cluster
from allocheck.spec.events import DryRun


@step_rule("purity.dry-run", "A dry run changes no node, job or allocation, and blocks no job.")
def dry_run(step: Step) -> Iterator[Breach]:
    if isinstance(step.event, DryRun) and step.unhurried:
        for part in ("nodes", "jobs", "allocs", "blocked", "preemption"):
            before, after = getattr(step.before, part), getattr(step.after, part)
            for path, was, now in _differences(part, before, after):
                if not path.endswith(".recorded_ports"):  # ports.node-record has that cause
                    yield Breach(f"{path} stays {was}", f"it is {now}", (part,))


@step_rule(
    "agreement.same-cluster",
    "After every event, the implementation's cluster equals the reference's: the same nodes, "
    "port numbers, cores and victims.",
    harmless=True,
)
def same_cluster(step: Step) -> Iterator[Breach]:
    if step.reference is not None and step.reference != step.after:
        for part in fields(step.after):
            if part.name == "incidents":  # each has a rule of its own
                continue
            ours, theirs = getattr(step.reference, part.name), getattr(step.after, part.name)
            for path, expected, observed in _differences(part.name, ours, theirs):
                yield Breach(f"{path} is {expected}", f"it is {observed}", (part.name,))


@state_rule(
    "agreement.indexes",
    "The implementation's running accounts and indexes equal a rebuild from its cluster.",
    harmless=True,
)
def indexes(cluster: Cluster) -> Iterator[Breach]:
    for incident in cluster.incidents:
        if incident.kind == "stale-index":
            yield Breach(
                f"the index {incident.where} is as a rebuild has it",
                incident.detail,
                (incident.where,),
            )


def _differences(path: str, left: object, right: object) -> Iterator[tuple[str, str, str]]:
    if left == right:
        return
    if isinstance(left, Mapping) and isinstance(right, Mapping):
        for key in {**left, **right}:
            if key in left and key in right:
                yield from _differences(f"{path}[{key}]", left[key], right[key])
            else:
                states = ("present", "absent") if key in left else ("absent", "present")
                yield f"{path}[{key}]", *states
    elif is_dataclass(left) and type(left) is type(right):
        for each in fields(left):
            ours, theirs = getattr(left, each.name), getattr(right, each.name)
            yield from _differences(f"{path}.{each.name}", ours, theirs)
    elif isinstance(left, frozenset) and isinstance(right, frozenset):
        yield path, str(sorted(left)), str(sorted(right))
    else:
        yield path, repr(left), repr(right)
