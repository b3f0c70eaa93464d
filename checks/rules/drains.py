"""A drain moves only the allocations that it may, and no faster than their jobs allow."""

from collections.abc import Iterator

from allocheck.checks.rules.allocs import names
from allocheck.checks.rules.base import Breach, Verdict, step_rule
from allocheck.checks.rules.exemptions import CHANGED_IN_BURST, TIMER_EARLY
from allocheck.checks.rules.step import Step
from allocheck.spec.model import Alloc, Draining
from allocheck.spec.model.constants import TIMER_EARLY_S
from allocheck.spec.rescheduling.drains import is_over


@step_rule(
    "disruption.drain",
    "Only an operator or a drain marks an allocation to migrate. Before its deadline a drain "
    "keeps to `migrate.max_parallel`, leaves batch work alone, takes system jobs last, and does "
    "not end while other work remains. At its end it takes all that it does not spare.",
    rank=5060,
    evidence="Docs, migrate block and `node drain`.",
    exemptions=(TIMER_EARLY, CHANGED_IN_BURST),
    severity="critical",
)
def drain(step: Step) -> Iterator[Verdict]:
    now_s = step.after.now_s
    marked = [
        new
        for old, new in step.changed
        if old.live and new.migration != "none" == step.sent.allocs.get(old.id, old).migration
    ]
    for alloc in marked:
        terms = step.sent.nodes[alloc.node].drain or step.before.nodes[alloc.node].drain
        if terms is None:
            yield Breach(f"{alloc.address} stays", "it is marked to migrate")
        elif alloc.job.type == "system" and terms.ignore_system:
            yield Breach(f"{alloc.address} is spared", "it is marked to migrate")
        elif reason := _why_too_early(step, alloc, marked):
            expected = f"{alloc.address} stays for now: {reason}"
            breach = Breach(expected, "it is marked to migrate")
            if terms.deadline_at_s is None or terms.deadline_at_s > now_s + TIMER_EARLY_S:
                yield CHANGED_IN_BURST if step.has_changed_job(alloc.job.id) else breach
            elif terms.deadline_at_s > now_s:
                yield TIMER_EARLY
    for name, node in step.sent.nodes.items():
        if node.drain and not step.after.nodes[name].drain:
            yield from _left_behind(step, name, node.drain)


@step_rule(
    "status.drain",
    "Before its deadline, a drain reads complete only once the clients have ended what it stopped.",
    rank=8054,
    evidence="Changelog 1.5.4, GH-14348. Operators shut a node down when its drain is complete.",
    exemptions=(TIMER_EARLY,),
    harmless=True,
)
def completes(step: Step) -> Iterator[Verdict]:
    after = step.after
    for name, node in step.sent.nodes.items():
        if not node.drain or after.nodes[name].drain or is_over(after, node, after.now_s):
            continue
        ending = [it for it in after.allocs_on(name) if it.stopping and it.job.type != "system"]
        if is_over(after, node, after.now_s + TIMER_EARLY_S):
            yield TIMER_EARLY
        elif ending:
            yield Breach(f"the drain of {name} waits for {names(ending)} to end", "it is complete")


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
    judged = sum(
        it.healthy is not None or it.job != step.before.allocs[it.id].job for it in settled
    )
    spare = judged - group.count + group.migrate_parallel
    if spare >= max(1, sum(each in marked and each.healthy is not None for each in settled)):
        return None
    return f"{judged} of {group.count} had a verdict; {group.migrate_parallel} may move at once"
