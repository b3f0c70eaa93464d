"""A dry run changes nothing."""

from collections.abc import Iterator

from allocheck.checks.rules.base import Breach, Exemption, Verdict, step_rule
from allocheck.checks.rules.differences import differences
from allocheck.checks.rules.step import Step

_KEPT = ("nodes", "jobs", "allocs", "blocked", "preemption", "deployments")
TIMER_RAN = Exemption(
    "timer-during-dry-run",
    "A timer, a drain's deadline or a deployment's came due around the dry run.",
    "A real server's clock runs on through every step.",
)


@step_rule(
    "purity.dry-run",
    "A dry run changes no node, job, allocation or deployment, and blocks no job.",
    rank=1060,
    only_if="is_dry_run",
    evidence="Docs, `job plan`: it makes no change to the cluster.",
    exemptions=(TIMER_RAN,),
)
def dry_run(step: Step) -> Iterator[Verdict]:
    for part in _KEPT if step.is_dry_run else ():
        before, after = getattr(step.before, part), getattr(step.after, part)
        for path, was, now in differences(part, before, after):
            if not path.endswith(".recorded_ports"):  # ports.node-record has that cause
                breach = Breach(f"{path} stays {was}", f"it is {now}")
                yield TIMER_RAN if step.has_timer_due else breach
