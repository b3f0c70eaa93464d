"""Back-off: whether and when a failed allocation is replaced.

Work that fails once may fail again, and replacing it at once would churn the cluster. So a group's
reschedule policy sets a delay, which may grow with each attempt, and may limit the attempts in an
interval. Each replacement inherits the history of attempts. Until it is due, a failed allocation
keeps its slot, and a timer is set to evaluate the job.

>>> from allocheck.spec.reference.examples import ev, job, listing, node, play
>>> once = Reschedule(attempts=1, delay_s=30)
>>> fail = ev.Report(("web.app[0]",), "failed")
>>> cluster = play(node("n1"), node("n2"), job("web", reschedule=once), fail, ev.Wait(29))
>>> print(listing(cluster))
web.app[0]@n1 run failed

A second later it is replaced, by preference on another node. When that fails too, the one attempt
is spent, and no wait brings it back:

>>> print(listing(play(ev.Wait(1), fail, ev.Wait(30 * 86400), start=cluster)))
web.app[0]@n1 stop failed
web.app[0]@n2 run failed

Only a failure or a disconnect spends an attempt. What replaces a lost, drained, evicted or outdated
allocation starts with no history.
"""

from collections.abc import Sequence

from allocheck.spec.model import Alloc, Attempt, Cluster, Reschedule
from allocheck.spec.model.constants import ATTEMPTS_REMEMBERED


def next_delay_s(policy: Reschedule, attempts: Sequence[Attempt], failed_at_s: int) -> int:
    """Constant, doubled each time, or the sum of the last two; and at most `max_delay_s`.

    >>> policy = Reschedule(unlimited=True, delay_s=30, delay_function="exponential")
    >>> next_delay_s(policy, [Attempt(at_s=0, delay_s=60, failed_on="n1")], failed_at_s=100)
    120
    """
    if policy.delay_function == "constant" or not attempts:
        return policy.delay_s
    last = attempts[-1]
    if policy.delay_function == "exponential":
        delay_s = 2 * last.delay_s
    elif len(attempts) == 1:
        delay_s = policy.delay_s
    elif (attempts[-2].delay_s, last.delay_s) == (policy.max_delay_s, policy.delay_s):
        delay_s = policy.delay_s  # the series has just started again
    else:
        delay_s = attempts[-2].delay_s + last.delay_s
    if delay_s <= policy.max_delay_s:
        return delay_s
    # At the ceiling, an allocation that outlived it earns a fresh start.
    return policy.delay_s if failed_at_s - last.at_s > policy.max_delay_s else policy.max_delay_s


def has_attempts_left(policy: Reschedule, attempts: Sequence[Attempt], failed_at_s: int) -> bool:
    """The interval looks back from the failure. So an allocation that runs for a whole interval
    gets its attempts back, while waiting after it has failed restores none."""
    recent = sum(failed_at_s - attempt.at_s < policy.interval_s for attempt in attempts)
    return policy.unlimited or recent < policy.attempts


def due_at_s(alloc: Alloc) -> int | None:
    """When the policy of its own version replaces a failed or unknown one; None for never."""
    if (failed_at_s := alloc.failed_at_s) is None:
        return None
    policy = alloc.ask.reschedule
    if not has_attempts_left(policy, alloc.attempts, failed_at_s):
        return None
    if alloc.client != "failed" and not alloc.ask.disconnect.replace:
        return None
    delay_s = next_delay_s(policy, alloc.attempts, failed_at_s)
    # A delay as long as the interval would outlast every attempt, and make the limit no limit.
    if alloc.attempts and not policy.unlimited and delay_s >= policy.interval_s:
        return None
    return failed_at_s + delay_s


def is_due(alloc: Alloc, now_s: int) -> bool:
    due_s = due_at_s(alloc)
    return alloc.forced or (due_s is not None and due_s <= now_s)


def inherited_attempts(failed: Alloc, now_s: int) -> tuple[Attempt, ...]:
    """The history that a replacement starts with, its own attempt included."""
    policy = failed.ask.reschedule
    if policy.attempts:
        kept = tuple(each for each in failed.attempts if now_s - each.at_s <= policy.interval_s)
    else:
        kept = failed.attempts[-ATTEMPTS_REMEMBERED:]
    delay_s = next_delay_s(policy, failed.attempts, failed.failed_at_s or 0)
    return (*kept, Attempt(now_s, delay_s, failed.node))


def timers_by(cluster: Cluster, time_s: int) -> list[Alloc]:
    """The allocations whose timers ring by then."""
    return [
        alloc
        for alloc in cluster.allocs.values()
        if alloc.follow_up_at_s is not None and alloc.follow_up_at_s <= time_s
    ]
