"""Where a scheduler must have compared two nodes, it did not take the worse."""

from collections.abc import Iterator

from allocheck.checks.rules.base import Breach, Step, step_rule
from allocheck.checks.rules.causes import complication, odd_accounting, sets_timer
from allocheck.checks.rules.missing import Opening, openings_among
from allocheck.spec.cluster import Alloc, Grant
from allocheck.spec.constants import SCORE_ONE
from allocheck.spec.feasibility import covers, unsuitable
from allocheck.spec.jobs import split_id
from allocheck.spec.reconciler import Slot
from allocheck.spec.resources import offer
from allocheck.spec.scoring import compared, failed_on, score, terms

TOLERANCE = SCORE_ONE // 100  # the table of powers is good to a seventh of this


def choices(step: Step) -> Iterator[tuple[Alloc, list[Alloc], list[Opening]]]:
    """Each placement whose circumstances are known exactly, what held a grant at the time, and
    the nodes that certainly had room. Those are the placements of a step's only plan, if it did
    nothing else but stop what it replaced, and their order is fixed."""
    placed, after = sorted(step.placed, key=lambda alloc: alloc.index), step.after
    plans = {(alloc.placed_in, alloc.group, alloc.canary) for alloc in placed}
    if len(plans) != 1 or len(after.nodes) < 2 or step.updated or placed[0].job.per_node:
        return
    if any(it.victims or ((it.previous or it.canary) and len(placed) > 1) for it in placed):
        return
    if any(it.holds and it.id != placed[0].previous for it in step.stopped):
        return
    gone = {alloc.id for alloc in (*placed, *step.stopped)}
    holders = [alloc for alloc in after.allocs.values() if alloc.holds and alloc.id not in gone]
    for alloc in placed:
        found = openings_among(after, alloc.job, Slot(alloc.ask, alloc.index), holders)
        yield (
            alloc,
            holders,
            [it for it in found if it.has_room and complication(after, it) == "plain"],
        )
        holders = [*holders, alloc]


@step_rule(
    "score.not-worse",
    "Where so few nodes suit a group that all are compared, it is placed on one whose score is "
    "within 0.01 of the best: by fit, anti-affinity, reschedule penalty, affinity and spread.",
    harmless=True,
)
def not_worse(step: Step) -> Iterator[Breach]:
    after = step.after
    # With a seed, the scenario itself has asked for arbitrary choices.
    for alloc, holders, roomy in choices(step) if not after.choice_seed else ():
        job, group, previous = alloc.job, alloc.ask, after.allocs.get(alloc.previous or "")
        nodes = [node for node in after.nodes.values() if node.takes_work and covers(job, node)]
        suitable = sum(not unsuitable(job, group, node) for node in nodes)
        # A stop in the same plan leaves Nomad's even spread to the order of a map.
        if previous and (group.sticky or job.spreads or group.spreads):
            continue
        if len(roomy) < 2 or suitable > compared(job, group, len(nodes)):
            continue
        # A plan may stop what is stopping once more, unseen, and then scores that node without it.
        unsure = {it.node for it in holders if it.stopping and it.job.id == job.id}
        found = {
            it.node.name: terms(after, job, group, it.node, grant, holders, failed_on(previous))
            for it in roomy
            if it.node.name not in unsure
            and isinstance(grant := offer(it.node, group, it.holders), Grant)
        }
        if alloc.node not in found:
            continue
        best = max(found, key=lambda name: score(found[name]))
        if score(found[best]) - score(found[alloc.node]) > TOLERANCE:
            yield Breach(
                f"{alloc.name} goes to {best}, which scores {_in_words(found[best])}",
                f"it went to {alloc.node}, which scores {_in_words(found[alloc.node])}",
                (
                    _deciding(
                        step, alloc, holders, {name: found[name] for name in (best, alloc.node)}
                    ),
                ),
            )


def _deciding(
    step: Step, alloc: Alloc, holders: list[Alloc], found: dict[str, dict[str, int]]
) -> str:
    """A cause tag: the least usual thing that bore on the scores."""
    job, group = alloc.job, alloc.ask
    if any(it.job.id != job.id and split_id(it.job.id)[1] == split_id(job.id)[1] for it in holders):
        return "other-namespace"
    if sets_timer(step, job.id):
        return "timer-in-plan"
    if len({each.attribute for each in job.spreads + group.spreads}) < len(
        job.spreads + group.spreads
    ):
        return "one-attribute-twice"
    spreads = job.spreads + group.spreads
    if any(each.targets for each in spreads):
        return "spread-targets"
    if any(each.get("affinity") == 0 for each in found.values()):
        return "affinity"
    for name in found:
        here = [each for each in holders if each.node == name]
        if odd := odd_accounting(step.after.nodes[name], group, here):
            return odd
    if spreads:
        return "spread"
    present = {term for each in found.values() for term in each}
    return next((term for term in ("affinity", "penalty") if term in present), "fit")


@step_rule(
    "score.sticky",
    "With a sticky disk, a replacement stays on its predecessor's node if it fits there.",
    harmless=True,
)
def sticky(step: Step) -> Iterator[Breach]:
    for alloc, _, roomy in choices(step) if any(it.ask.sticky for it in step.placed) else ():
        previous = step.after.allocs.get(alloc.previous or "")
        if previous is None or not alloc.ask.sticky or alloc.node == previous.node:
            continue
        # Nomad drops the preference when the job's datacenters or pool change at all.
        moved = (previous.job.datacenters, previous.job.pool) != (
            alloc.job.datacenters,
            alloc.job.pool,
        )
        if not moved and any(each.node.name == previous.node for each in roomy):
            yield Breach(f"{alloc.name} stays on {previous.node}", f"it went to {alloc.node}")


def _in_words(found: dict[str, int]) -> str:
    parts = ", ".join(f"{name} {value / SCORE_ONE:.2f}" for name, value in found.items())
    return f"{score(found) / SCORE_ONE:.2f} ({parts})"
