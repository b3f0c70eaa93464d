"""Two clusters that must be equal: around a dry run, and beside the reference."""

from collections.abc import Iterator
from dataclasses import fields

from allocheck.checks.rules.base import Breach, Exemption, Verdict, state_rule, step_rule
from allocheck.checks.rules.differences import differences
from allocheck.checks.rules.step import Step
from allocheck.spec.model import Cluster
from allocheck.spec.model.events import DryRun

_KEPT = ("nodes", "jobs", "allocs", "blocked", "preemption", "deployments")
TIMER_RAN = Exemption(
    "timer-during-dry-run",
    "A timer, a drain's deadline or a deployment's came due around the dry run.",
    "A real server's clock runs on through every step.",
)


@step_rule(
    "purity.dry-run",
    "A dry run changes no node, job, allocation or deployment, and blocks no job.",
    evidence="Docs, `job plan`: it makes no change to the cluster.",
    exemptions=(TIMER_RAN,),
)
def dry_run(step: Step) -> Iterator[Verdict]:
    for part in _KEPT if isinstance(step.event, DryRun) else ():
        before, after = getattr(step.before, part), getattr(step.after, part)
        for path, was, now in differences(part, before, after):
            if not path.endswith(".recorded_ports"):  # ports.node-record has that cause
                breach = Breach(f"{path} stays {was}", f"it is {now}")
                yield breach if step.unhurried else TIMER_RAN


@step_rule(
    "agreement.same-cluster",
    "After every event, the implementation's cluster equals the reference's: the same nodes, "
    "port numbers, cores and victims.",
    evidence="Under the canonical choices, the reference is a function.",
    harmless=True,
    severity="minor",
)
def same_cluster(step: Step) -> Iterator[Verdict]:
    if step.reference is not None and step.reference != step.after:
        for part in fields(step.after):
            if part.name == "incidents":  # each has a rule of its own
                continue
            ours, theirs = getattr(step.reference, part.name), getattr(step.after, part.name)
            for path, expected, observed in differences(part.name, ours, theirs):
                yield Breach(f"{path} is {expected}", f"it is {observed}")


@state_rule(
    "agreement.indexes",
    "The implementation's running accounts and indexes equal a rebuild from its cluster.",
    evidence="An index is only a faster way to the same answer.",
    harmless=True,
    severity="minor",
)
def indexes(cluster: Cluster) -> Iterator[Verdict]:
    for incident in cluster.incidents:
        if incident.kind == "stale-index":
            yield Breach(f"the index {incident.where} is as a rebuild has it", incident.detail)
