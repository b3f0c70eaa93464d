"""A drain moves what it may, when it may."""

from collections.abc import Iterator

from allocheck.checks.rules.base import Breach, Verdict, names, step_rule
from allocheck.checks.rules.exemptions import CHANGED_IN_BURST, TIMER_EARLY
from allocheck.checks.rules.step import Step
from allocheck.spec.model import Alloc, Draining
from allocheck.spec.model.constants import TIMER_EARLY_S


@step_rule(
    "disruption.drain",
    "Only an operator or a drain marks an allocation to migrate. Before its deadline a drain "
    "keeps to `migrate.max_parallel`, leaves batch work alone, takes system jobs last, and does "
    "not end while other work remains. At its end it takes all that it does not spare.",
    evidence="Docs, migrate block and `node drain`.",
    exemptions=(TIMER_EARLY, CHANGED_IN_BURST),
    severity="critical",
)
def drain(step: Step) -> Iterator[Verdict]:
    marked = [
        new
        for old, new in step.changed
        if old.live and new.migration != "none" == step.sent.allocs.get(old.id, old).migration
    ]
    for alloc in marked:
        if (
            terms := step.sent.nodes[alloc.node].drain or step.before.nodes[alloc.node].drain
        ) is None:
            yield Breach(f"{alloc.address} stays", "it is marked to migrate")
        elif alloc.job.type == "system" and terms.ignore_system:
            yield Breach(f"{alloc.address} is spared", "it is marked to migrate")
        elif reason := _why_too_early(step, alloc, marked):
            expected = f"{alloc.address} stays for now: {reason}"
            breach = Breach(expected, "it is marked to migrate")
            is_clear = len(step.versions(alloc.job.id)) == 1
            yield from _before(step, terms.deadline_at_s, breach if is_clear else CHANGED_IN_BURST)
    for name, node in step.sent.nodes.items():
        if node.drain and not step.after.nodes[name].drain:
            yield from _left_behind(step, name, node.drain)


def _before(step: Step, deadline_s: int | None, verdict: Verdict) -> Iterator[Verdict]:
    """What may happen only at a deadline."""
    if deadline_s is None or deadline_s > step.after.now_s + TIMER_EARLY_S:
        yield verdict
    elif deadline_s > step.after.now_s:
        yield TIMER_EARLY


def _left_behind(step: Step, name: str, terms: Draining) -> Iterator[Verdict]:
    for alloc in step.after.allocs_on(name):
        is_system = alloc.job.type == "system"
        if alloc.live and alloc.migration == "none" and not (is_system and terms.ignore_system):
            observed = f"it has ended, and {alloc.address} runs on"
            yield Breach(f"the drain of {name} ends by moving all its work", observed)


def _why_too_early(step: Step, alloc: Alloc, marked: list[Alloc]) -> str | None:
    after = step.after
    if alloc.job.type == "system":
        others = [it for it in after.allocs_on(alloc.node) if it.holds and it.job.type != "system"]
        return f"{names(others)} must end first" if others else None
    if alloc.job.type != "service":
        return "its work runs until the deadline"
    job = after.jobs.get(alloc.job.id)
    group = job.group(alloc.group) if job else None
    if group is None or not alloc.holds:
        return None
    settled = [
        after.allocs.get(it.id, it)
        for it in step.before.allocs_of(alloc.job.id)
        if it.group == group.name and it.live and it.migration == "none"
    ]
    judged = [
        each
        for each in settled
        if each.healthy is not None or each.job != step.before.allocs[each.id].job
    ]
    spare = len(judged) - group.count + group.migrate_parallel
    if spare >= max(1, sum(each in marked and each.healthy is not None for each in settled)):
        return None
    return (
        f"{len(judged)} of {group.count} had a verdict; {group.migrate_parallel} may move at once"
    )
