"""Contracts on reschedule delays and attempts."""

from typing import get_args

from allocheck.checks.contracts.base import contract
from allocheck.checks.contracts.inputs import nth
from allocheck.impl.backoff import backoff_s, next_history, retry_time_s, within_budget
from allocheck.spec.model import Alloc, Attempt, DelayFunction, Grant, Group, Job, Reschedule
from allocheck.spec.model.constants import ATTEMPTS_REMEMBERED
from allocheck.spec.rescheduling.backoff import (
    due_at_s,
    has_attempts_left,
    inherited_attempts,
    next_delay_s,
)


def _policy(function: int, delay: int, ceiling: int) -> Reschedule:
    name = nth(get_args(DelayFunction), function)
    return Reschedule(unlimited=True, delay_s=delay, delay_function=name, max_delay_s=ceiling)


def _history(delays: list[int], times: list[int] | None = None) -> tuple[Attempt, ...]:
    return tuple(Attempt(times[n] if times else 0, delay, "n1") for n, delay in enumerate(delays))


def _failed(policy: Reschedule, history: tuple[Attempt, ...], at_s: int) -> Alloc:
    job = Job("web", (Group("app", reschedule=policy),))
    return Alloc(
        "a", job, "app", 0, "n1", Grant((), 0), "run", "failed", attempts=history, failed_at_s=at_s
    )


@contract("reschedule.delay", next_delay_s)
def a_delay_stays_within_its_limits(
    function: int, delay: int, ceiling: int, earlier: list[int], at: int
) -> bool:
    """Whatever the function, a delay lies between the first delay and the ceiling.

    pre: 0 <= function <= 2 and 5 <= delay <= ceiling
    pre: len(earlier) <= 3 and all(delay <= each <= ceiling for each in earlier)
    post: _
    """
    policy = _policy(function, delay, ceiling)
    return delay <= next_delay_s(policy, _history(earlier), at) <= ceiling


@contract("reschedule.delay", next_delay_s)
def delays_shrink_only_after_a_long_life(
    function: int, delay: int, ceiling: int, earlier: list[int], at: int
) -> bool:
    """A delay is shorter than the last only if the allocation outlived the ceiling.

    pre: 0 <= function <= 2 and 5 <= delay <= ceiling and 1 <= len(earlier) <= 3
    pre: all(delay <= each <= ceiling for each in earlier) and earlier[0] == delay
    pre: function != 0 or earlier[-1] == delay
    post: _
    """
    policy = _policy(function, delay, ceiling)
    return next_delay_s(policy, _history(earlier), at) >= earlier[-1] or at > ceiling


@contract("reschedule.delay", next_delay_s)
def the_series_are_as_named(delay: int, ceiling: int) -> bool:
    """Below the ceiling, exponential delays go 1, 2, 4, 8, 16 and fibonacci ones 1, 1, 2, 3, 5.

    pre: delay >= 5 and ceiling >= 16 * delay
    post: _
    """
    series = []
    for function in (1, 2):
        delays: list[int] = []
        for _ in range(5):
            policy = _policy(function, delay, ceiling)
            delays.append(next_delay_s(policy, _history(delays), 0))
        series += delays
    return series == [delay * each for each in (1, 2, 4, 8, 16, 1, 1, 2, 3, 5)]


@contract("agreement.same-cluster", next_delay_s, backoff_s)
def delays_agree(function: int, delay: int, ceiling: int, earlier: list[int], at: int) -> bool:
    """The spec and the implementation give the same delay.

    pre: 0 <= function <= 2 and 5 <= delay <= ceiling and len(earlier) <= 3
    post: _
    """
    policy, history = _policy(function, delay, ceiling), _history(earlier)
    return next_delay_s(policy, history, at) == backoff_s(policy, history, at)


@contract("reschedule.attempts", has_attempts_left)
def attempts_in_the_interval_are_spent(
    attempts: int, interval: int, times: list[int], at: int
) -> bool:
    """With every earlier attempt inside the interval, one is left only if fewer were made.

    pre: attempts >= 0 and len(times) <= 4 and all(at - interval < each <= at for each in times)
    post: _
    """
    policy, history = Reschedule(attempts, interval_s=interval), _history([5] * len(times), times)
    return has_attempts_left(policy, history, at) == (len(times) < attempts)


@contract("agreement.same-cluster", due_at_s, retry_time_s, within_budget)
def due_times_agree(
    attempts: int, unlimited: bool, interval: int, delay: int, times: list[int], at: int
) -> bool:
    """The spec and the implementation agree on whether and when a failure is rescheduled.

    pre: attempts >= 0 and interval >= 15 and delay >= 5 and len(times) <= 3
    post: _
    """
    alloc = _failed(
        Reschedule(attempts, unlimited, interval, delay), _history([5] * len(times), times), at
    )
    return due_at_s(alloc) == retry_time_s(alloc)


@contract("reschedule.history", inherited_attempts, next_history)
def a_history_is_bounded_and_ends_now(
    attempts: int, interval: int, times: list[int], now: int
) -> bool:
    """Both sides pass on the same attempts, the newest last, and never more than are remembered.

    pre: attempts >= 0 and interval >= 15 and len(times) <= (3 if attempts else 7)
    post: _
    """
    alloc = _failed(
        Reschedule(attempts, not attempts, interval), _history([5] * len(times), times), 0
    )
    history = inherited_attempts(alloc, now)
    bounded = len(history) <= ATTEMPTS_REMEMBERED + 1 and history[-1].at_s == now
    return bounded and history == next_history(alloc, now)
