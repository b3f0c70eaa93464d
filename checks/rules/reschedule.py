"""Failed allocations are replaced when their policy says, and only then."""

from collections.abc import Iterator

from allocheck.checks.rules.base import Breach, Step, step_rule
from allocheck.checks.rules.causes import why_unwoken
from allocheck.spec.cluster import Alloc, Attempt
from allocheck.spec.constants import TIMER_SLACK_S
from allocheck.spec.reconciler import fills_slot, is_held
from allocheck.spec.rescheduling import due_at_s, inherited_attempts


def reschedules(step: Step) -> Iterator[tuple[Alloc, Alloc]]:
    """Each failed allocation that was replaced for having failed, and its replacement."""
    for alloc in step.placed:
        failed = step.after.allocs.get(alloc.previous or "")
        if failed is None or failed.client != "failed" or alloc.job.per_node:
            continue
        # Whether a change of version had to replace it is for disruption.in-place to judge.
        if alloc.attempts or failed.job.version == alloc.job.version:
            yield failed, alloc


@step_rule(
    "reschedule.attempts",
    "Unless an operator forces it, a failed allocation is replaced only while its policy has an "
    "attempt left in the interval.",
)
def attempts(step: Step) -> Iterator[Breach]:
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
)
def delay(step: Step) -> Iterator[Breach]:
    for failed, alloc in reschedules(step):
        early_s = (due_at_s(failed) or step.after.now_s) - step.after.now_s
        if early_s > TIMER_SLACK_S and not failed.forced:
            expected = f"{failed.name} is replaced in {early_s} s"
            yield Breach(expected, f"it was replaced now, on {alloc.node}")


@step_rule(
    "reschedule.history",
    "A replacement carries its predecessor's attempts, and adds its own with the right delay.",
)
def history(step: Step) -> Iterator[Breach]:
    for failed, alloc in reschedules(step):
        expected = _in_words(inherited_attempts(failed, step.after.now_s))
        if expected != _in_words(alloc.attempts):
            yield Breach(
                f"the replacement of {failed.name} records {expected}",
                f"it records {_in_words(alloc.attempts)}",
            )


@step_rule(
    "reschedule.chain",
    "A failed allocation that its group still needs gives up its place only to a replacement "
    "that links to it.",
)
def chain(step: Step) -> Iterator[Breach]:
    replaced = {alloc.previous for alloc in step.placed}
    for failed in step.stopped:
        job = step.after.jobs.get(failed.job.id)
        if failed.client != "failed" or failed.id in replaced or job is None or job.stopped:
            continue
        group = job.group(failed.group)
        # A canary may be cancelled, and a reconnect stops those that lose.
        if group is None or job.per_node or failed.canary:
            continue
        if any(each.was_unknown for each in step.after.allocs_of(job.id)):
            continue
        others = [a for a in step.after.allocs_of(job.id) if a.group == group.name]
        # One that left to migrate still had its place when the surplus was counted.
        leaving = [it for it in step.stopped if it.migration != "none" and it.id not in replaced]
        needed = (
            sum(fills_slot(it, job) or (it.holds and it in leaving) for it in others) < group.count
        )
        if needed and (job.type == "service" or failed.job.version == job.version):
            yield Breach(
                f"{failed.name} keeps its place and its attempts until it is replaced",
                "it was stopped with no replacement, so the next one starts afresh",
            )


@step_rule(
    "reschedule.follow-up",
    "A failed allocation whose delay is still running has a timer set for the end of it.",
)
def follow_up(step: Step) -> Iterator[Breach]:
    for job_id in sorted(step.evaluated & step.after.jobs.keys()):
        job = step.after.jobs[job_id]
        for alloc in step.after.allocs_of(job_id):
            due_s = due_at_s(alloc)
            if due_s is None or job.stopped or alloc.forced or not fills_slot(alloc, job):
                continue
            if alloc.client != "failed" or is_held(alloc, step.after.deployment_of(job_id)):
                continue
            wait_s, timer_s = due_s - step.after.now_s, alloc.follow_up_at_s
            if wait_s > TIMER_SLACK_S and (timer_s is None or abs(timer_s - due_s) > TIMER_SLACK_S):
                # Where a job's history lost the timer, it loses any other wake-up too.
                history = why_unwoken(step, job_id, alloc.group)
                yield Breach(
                    f"a timer looks at {alloc.name} again in {wait_s} s",
                    "none is set" if timer_s is None else f"in {timer_s - step.after.now_s} s",
                    (history or ("none" if timer_s is None else "wrong-time"),),
                    history and "progress.wakes",
                )


def _in_words(history: tuple[Attempt, ...]) -> str:
    each = (f"{attempt.delay_s} s after failing on {attempt.failed_on}" for attempt in history)
    return ", then ".join(each) or "no attempt"
