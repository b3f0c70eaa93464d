"""When a failed allocation is rescheduled: the delay, and the attempts that are left."""

from allocheck.spec.model import Alloc, Attempt, Reschedule
from allocheck.spec.model.constants import ATTEMPTS_REMEMBERED


def next_in_series_s(policy: Reschedule, history: tuple[Attempt, ...]) -> int | None:
    """The delay that follows from the earlier ones, whatever the ceiling; or None if none does."""
    if policy.delay_function == "exponential" and history:
        return history[-1].delay_s << 1
    if policy.delay_function == "fibonacci" and len(history) > 1:
        older_s, newer_s = history[-2].delay_s, history[-1].delay_s
        restarted = older_s == policy.max_delay_s and newer_s == policy.delay_s
        return policy.delay_s if restarted else older_s + newer_s
    return None


def backoff_s(policy: Reschedule, history: tuple[Attempt, ...], failed_at_s: int) -> int:
    """At the ceiling, an allocation that outlived it starts the series again."""
    wanted_s, ceiling_s = next_in_series_s(policy, history), policy.max_delay_s
    if wanted_s is None or (wanted_s > ceiling_s and failed_at_s > history[-1].at_s + ceiling_s):
        return policy.delay_s
    return min(wanted_s, ceiling_s)


def within_budget(policy: Reschedule, history: tuple[Attempt, ...], at_s: int) -> bool:
    """Whether the policy has an attempt left at that time."""
    if policy.unlimited:
        return True
    horizon_s = at_s - policy.interval_s
    return len([each for each in history if each.at_s > horizon_s]) < policy.attempts


def retry_time_s(alloc: Alloc) -> int | None:
    """When a failed or unknown allocation is to be replaced; None for never."""
    failed_at_s = alloc.failed_at_s
    if failed_at_s is None or not (alloc.client == "failed" or alloc.ask.disconnect.replace):
        return None
    policy = alloc.ask.reschedule
    wait_s = backoff_s(policy, alloc.attempts, failed_at_s)
    in_time = policy.unlimited or not alloc.attempts or wait_s < policy.interval_s
    allowed = in_time and within_budget(policy, alloc.attempts, failed_at_s)
    return failed_at_s + wait_s if allowed else None


def next_history(failed: Alloc, now_s: int) -> tuple[Attempt, ...]:
    """The attempts that its replacement inherits, with this one last."""
    policy, history = failed.ask.reschedule, failed.attempts
    latest = Attempt(now_s, backoff_s(policy, history, failed.failed_at_s or 0), failed.node)
    if policy.attempts > 0:
        horizon_s = now_s - policy.interval_s
        return (*(each for each in history if each.at_s >= horizon_s), latest)
    return (*history, latest)[-ATTEMPTS_REMEMBERED - 1 :]
