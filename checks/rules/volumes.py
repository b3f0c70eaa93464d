"""A host volume is on the node, and is claimed no more often than its mode allows."""

from collections.abc import Iterator

from allocheck.checks.rules.allocs import names
from allocheck.checks.rules.base import Breach, Verdict, step_rule
from allocheck.checks.rules.exemptions import STALE_SNAPSHOT
from allocheck.checks.rules.step import Step
from allocheck.spec.allocation.volumes import rival_writers, unmet_claims, why_unmountable
from allocheck.spec.model import replace


@step_rule(
    "volumes.on-node",
    "An allocation is placed only on a node that has each of its host volumes, and allows the "
    "access that it asks for.",
    rank=4012,
    only_if="placed",
    evidence="Docs, volume block: `source`, `read_only`, `per_alloc`, `access_mode` and `sticky`.",
    severity="critical",
)
def on_node(step: Step) -> Iterator[Verdict]:
    for alloc in (it for it in step.placed if it.ask.volumes):
        states = step.states(alloc.node)
        reasons = [why_unmountable(alloc.job.id, alloc.ask, alloc.index, it) for it in states]
        if all(reasons):
            expected = f"{alloc.name} may not run on {alloc.node}: {reasons[-1]}"
            yield Breach(expected, "it was placed there")


@step_rule(
    "volumes.single-writer",
    "An allocation that must be a volume's single writer is not placed beside a live one that "
    "writes to it.",
    rank=4014,
    only_if="placed",
    evidence="Docs, volume block: `single-node-single-writer`.",
    severity="critical",
)
def single_writer(step: Step) -> Iterator[Verdict]:
    for alloc in (it for it in step.placed if it.ask.volumes):
        # Of its own plan, only its own group surely had the same terms.
        earlier = [
            it
            for it in step.live_in(alloc.placed_in)
            if it.id != alloc.id and (it.placed_in < alloc.placed_in or it.ask == alloc.ask)
        ]
        if rivals := rival_writers(alloc.ask, alloc.index, step.after.nodes[alloc.node], earlier):
            expected = f"{alloc.name} is the only writer of its volume on {alloc.node}"
            yield Breach(expected, f"it shares it with {names(rivals)}")


@step_rule(
    "volumes.sticky",
    "A group with a sticky volume takes no new one while one that it has claimed is unused.",
    rank=4016,
    only_if="placed",
    evidence="Docs, stateful workloads: sticky volumes.",
    exemptions=(STALE_SNAPSHOT,),
    severity="critical",
)
def sticky(step: Step) -> Iterator[Verdict]:
    for alloc in (it for it in step.placed if any(ask.sticky for ask in it.ask.volumes)):
        older = {key: it for key, it in step.after.allocs.items() if it.placed_in < alloc.placed_in}
        then = replace(step.after, allocs=older)
        # What was stopped only later was live for this plan.
        live = [replace(it, desired="run") for it in step.live_in(alloc.placed_in)]
        is_new = alloc.node not in unmet_claims(then, alloc.job, alloc.ask, [])
        if is_new and (unused := unmet_claims(then, alloc.job, alloc.ask, live)):
            expected = f"{alloc.name} takes the volume that its group has on {min(unused)}"
            yield STALE_SNAPSHOT if step.is_racing else Breach(expected, f"it went to {alloc.node}")
