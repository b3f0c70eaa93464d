"""Failed allocations are replaced when their policy says, and only then."""

from collections.abc import Iterator

from allocheck.checks.rules.allocs import running_group
from allocheck.checks.rules.base import Breach, Exemption, Verdict, step_rule
from allocheck.checks.rules.exemptions import CHANGED_IN_BURST, TIMER_EARLY
from allocheck.checks.rules.seen import last_seen
from allocheck.checks.rules.step import Step
from allocheck.spec.allocation.slots import fills_slot, is_held, is_stale_canary
from allocheck.spec.model import Alloc, Attempt
from allocheck.spec.model.constants import TIMER_EARLY_S, TIMER_LATE_S
from allocheck.spec.rescheduling.backoff import due_at_s, inherited_attempts
from allocheck.spec.rescheduling.disconnects import heirs_of

_AT_ONCE_S = 2  # what is due within 1 s is not given a timer, and times are rounded
FAILED_IN_RECONNECT = Exemption(
    "failed-in-reconnect",
    "The failed allocation was unknown itself, or replaced one that has come back in this step.",
    "Source: `reconcileReconnecting` stops the loser of a reconnect, and an original that failed.",
)
EVICTED_FIRST = Exemption(
    "evicted-before-failing",
    "The allocation was evicted in the same burst in which its client reported the failure.",
    "Docs, preemption: a victim is stopped, and its job is evaluated to place it anew.",
)
MOVED_BEFORE_FAILING = Exemption(
    "moved-before-failing",
    "The allocation was marked to migrate in the same burst in which its client reported the "
    "failure.",
    "Source: `filterByTainted` has a live allocation with that mark migrate, and it is stopped "
    "whether or not its replacement fits.",
)


def reschedules(step: Step) -> Iterator[tuple[Alloc, Alloc]]:
    """Each failed allocation that was replaced for having failed, and its replacement."""
    for alloc in step.placed:
        failed = step.previous(alloc)
        if failed is None or failed.client != "failed" or alloc.job.per_node:
            continue
        # Whether a change of version had to replace it is for disruption.in-place to judge.
        # One that was moved or written off may have been replaced before its client reported.
        had_left = failed.migration != "none" or step.has_come_back(failed.node)
        if alloc.attempts or (failed.job.version == alloc.job.version and not had_left):
            yield failed, alloc


@step_rule(
    "reschedule.attempts",
    "Unless an operator forces it, a failed allocation is replaced only while its policy has an "
    "attempt left in the interval.",
    rank=5110,
    only_if="placed",
    evidence="Docs, reschedule block: `attempts` and `interval`.",
)
def attempts(step: Step) -> Iterator[Verdict]:
    for failed, alloc in reschedules(step):
        if due_at_s(failed) is None and not failed.forced:
            policy = failed.ask.reschedule
            yield Breach(
                f"{failed.name} has used {len(failed.attempts)} of {policy.attempts} attempts, "
                "and stays failed",
                f"it was replaced, on {alloc.node}",
            )


@step_rule(
    "reschedule.delay",
    "Unless an operator forces it, a failed allocation is replaced only once its delay is over.",
    rank=5120,
    only_if="placed",
    evidence="Docs, reschedule block: `delay`.",
    exemptions=(TIMER_EARLY,),
)
def delay(step: Step) -> Iterator[Verdict]:
    for failed, alloc in reschedules(step):
        early_s = (due_at_s(failed) or step.after.now_s) - step.after.now_s
        if early_s > 0 and not failed.forced:
            expected = f"{failed.name} is replaced in {early_s} s"
            breach = Breach(expected, f"it was replaced now, on {alloc.node}")
            yield breach if early_s > TIMER_EARLY_S else TIMER_EARLY


@step_rule(
    "reschedule.history",
    "A replacement carries its predecessor's attempts, and adds its own with the right delay.",
    rank=5130,
    only_if="placed",
    evidence="Docs, reschedule block: `delay_function`. Source: `UpdateRescheduleTracker`.",
    severity="minor",
)
def history(step: Step) -> Iterator[Verdict]:
    for failed, alloc in reschedules(step):
        due = _in_words(inherited_attempts(failed, step.after.now_s))
        if due != _in_words(alloc.attempts):
            expected = f"the replacement of {failed.name} records {due}"
            yield Breach(expected, f"it records {_in_words(alloc.attempts)}")


@step_rule(
    "reschedule.chain",
    "A failed allocation that its group still needs gives up its place only to a replacement "
    "that links to it, or to a new version of its batch job.",
    rank=5140,
    only_if="stopped",
    evidence="Docs, reschedule block: attempts are counted along the chain of replacements.",
    exemptions=(FAILED_IN_RECONNECT, CHANGED_IN_BURST, EVICTED_FIRST, MOVED_BEFORE_FAILING),
)
def chain(step: Step) -> Iterator[Verdict]:
    after = step.after
    for failed in step.stopped:
        job = after.jobs.get(failed.job.id)
        if failed.client != "failed" or failed.id in step.replacements or job is None:
            continue
        group = running_group(job, failed.group)
        if group is None or job.per_node or is_stale_canary(failed, after.deployment_of(job.id)):
            continue
        others = [it for it in after.allocs_of(job.id) if it.group == group.name]
        # One that left, for whatever reason, still had its place when the surplus was counted.
        unreplaced = (it for it in step.stopped if it.id not in step.replacements)
        leaving = [it for it in unreplaced if it.migration != "none" or it.desired == "evict"]
        # A new one that takes its name has taken its place.
        namesakes = [it for it in step.placed if it.previous is None and it.name == failed.name]
        kept = [it for it in others if fills_slot(it, job) or (it.holds and it in leaving)]
        regular = [it for it in kept if not it.canary and (step.is_burst or it not in namesakes)]
        if (len(regular) >= group.count and not failed.canary) or (
            job.type != "service" and failed.job.version != job.version
        ):
            continue
        back = [new for old, new in step.changed if old.client == "unknown" != new.client]
        may_have_failed_last = step.is_burst and (step.earlier(failed) or failed).live
        if failed in back or any(failed in heirs_of(it, others) for it in back):
            yield FAILED_IN_RECONNECT
        elif step.has_changed_job(job.id) or step.has_come_back(failed.node):
            yield CHANGED_IN_BURST
        elif may_have_failed_last and failed.desired == "evict":
            yield EVICTED_FIRST
        elif may_have_failed_last and failed.migration != "none":
            yield MOVED_BEFORE_FAILING
        else:
            yield Breach(
                f"{failed.name} keeps its place and its attempts until it is replaced",
                "it was stopped with no replacement, so the next one starts afresh",
            )


@step_rule(
    "reschedule.follow-up",
    "A failed allocation whose delay is still running has a timer set for the end of it.",
    rank=6030,
    evidence="Source: `createRescheduleLaterEvals`.",
    exemptions=(TIMER_EARLY, CHANGED_IN_BURST),
)
def follow_up(step: Step) -> Iterator[Verdict]:
    for job_id in sorted(step.jobs_with_timers & step.after.jobs.keys()):
        job = step.after.jobs[job_id]
        seen = last_seen(step, job) or step.before
        for alloc in step.after.allocs_of(job_id):
            due_s = due_at_s(alloc)
            if due_s is None or job.stopped or alloc.forced or not fills_slot(alloc, job):
                continue
            if alloc.client != "failed" or is_held(alloc, step.after.deployment_of(job_id)):
                continue
            wait_s, timer_s = due_s - step.after.now_s, alloc.follow_up_at_s
            if wait_s <= 0 or _is_timely(timer_s, due_s):
                continue
            # Its replacement may have been tried already, and found no room.
            old = step.earlier(alloc) or alloc
            waited = old.client == "failed" and not is_held(old, step.before.deployment_of(job_id))
            if wait_s <= (TIMER_EARLY_S if waited else _AT_ONCE_S) and job_id in step.after.blocked:
                yield TIMER_EARLY
            elif seen.allocs.get(alloc.id, alloc).holds:  # it failed after the evaluation
                yield CHANGED_IN_BURST
            else:
                yield Breach(
                    f"a timer looks at {alloc.name} again in {wait_s} s",
                    "none is set" if timer_s is None else f"in {timer_s - step.after.now_s} s",
                )


def _is_timely(timer_s: int | None, due_s: int) -> bool:
    return timer_s is not None and -TIMER_EARLY_S <= timer_s - due_s <= TIMER_LATE_S


def _in_words(history: tuple[Attempt, ...]) -> str:
    each = (f"{attempt.delay_s} s after failing on {attempt.failed_on}" for attempt in history)
    return ", then ".join(each) or "no attempt"
