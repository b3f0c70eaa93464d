"""The `intake` rules for allocations: their record is what the clients reported, and stays so.

A client is the authority on whether its allocation runs, is healthy or has ended. The scheduler
speaks in its place only while the node is silent.
"""

from collections.abc import Iterator

from allocheck.checks.rules.base import Breach, Exemption, Verdict, step_rule
from allocheck.checks.rules.differences import mismatches
from allocheck.checks.rules.step import Step
from allocheck.spec.model import Alloc, replace
from allocheck.spec.model import events as ev

_FIXED = ("group", "index", "node", "previous", "attempts")
WITHOUT_CLIENTS = Exemption(
    "without-clients",
    "A target that claims no deployments, drains or disconnects starts an allocation by itself, "
    "ends one that it has stopped, or forgets one that has ended.",
    "No promise that such a target makes depends on it.",
)


@step_rule(
    "intake.report",
    "After a client reports, its allocations have the status, the verdict on health and the time "
    "of failure that it gave.",
    rank=2030,
    evidence="Source: `UpdateAllocsFromClient` copies what the client is the authority on.",
    exemptions=(WITHOUT_CLIENTS,),
)
def report(step: Step) -> Iterator[Verdict]:
    for old in step.before.allocs.values() if step.sent.allocs is not step.before.allocs else ():
        if _was_reported(step, old):
            yield from _client_differences(step, old)


@step_rule(
    "intake.allocations",
    "An allocation keeps its name, its node and its history. Only its client says that it runs, is "
    "healthy or has ended, only an operator forces its reschedule, and a stop is never taken back.",
    rank=8060,
    evidence="Source: `upsertAllocsImpl` keeps what the client has said, unless the plan marks an "
    "allocation lost or unknown.",
    exemptions=(WITHOUT_CLIENTS,),
)
def allocations(step: Step) -> Iterator[Verdict]:
    for old, _ in step.changed:
        yield from unreported_changes(step, old)
    forced = {it.job for it in step.events if isinstance(it, ev.Evaluate) and it.force_reschedule}
    for old, new in step.changed:
        for name in _FIXED:
            yield from mismatches(f"{old.address}.{name}", getattr(old, name), getattr(new, name))
        if old.desired != "run" == new.desired:
            yield Breach(f"{old.address} stays stopped", "it is meant to run again")
        if new.forced and not old.forced and old.job.id not in forced:
            yield Breach(f"{old.address} is left to its policy", "it is to be rescheduled by force")
    for alloc in step.placed:
        if alloc.client != "pending" and not (step.is_burst and step.was_silent(alloc.node)):
            is_own_doing = alloc.client == ("running" if alloc.desired == "run" else "complete")
            if is_own_doing and not step.has_clients:
                yield WITHOUT_CLIENTS
            else:
                yield Breach(f"{alloc.address} is pending", f"it reads {alloc.client}")
        if alloc.healthy is not None:
            yield Breach(f"{alloc.address} has no verdict yet", "it has one")


def unreported_changes(step: Step, old: Alloc) -> Iterator[Verdict]:
    if not _was_reported(step, old):  # else intake.report judges it
        yield from _client_differences(step, old)


def _was_reported(step: Step, old: Alloc) -> bool:
    sent = step.sent.allocs.get(old.id, old)
    return (sent.client, sent.healthy) != (old.client, old.healthy)


def _client_differences(step: Step, old: Alloc) -> Iterator[Verdict]:
    """Where the target's record of an older allocation departs from its client's last word."""
    sent, held = step.sent.allocs.get(old.id, old), step.after.allocs.get(old.id)
    if held is None or step.earlier(held) is None:
        if old.job.id not in step.purged:
            gone = Breach(f"{old.address} stays on record", "it is gone")
            yield gone if sent.live or step.has_clients else WITHOUT_CLIENTS
        return
    if held.client != sent.client and not _is_written_off(step, old, held):
        is_own_doing = (sent.client, held.client) == ("pending", "running") or (
            sent.holds and held.desired != "run" and held.client == "complete"
        )
        if is_own_doing and not step.has_clients:
            yield WITHOUT_CLIENTS
        else:
            yield Breach(f"{old.address} is {sent.client}", f"it reads {held.client}")
    # A new version, or a new deployment, asks for a verdict of its own.
    is_renewed = (held.job.version, held.deployment) != (old.job.version, old.deployment)
    came_after = step.is_burst and held.healthy == sent.healthy != old.healthy
    if held.deployment not in (None, old.deployment) and not came_after:
        sent = replace(sent, healthy=None)
    if held.healthy != sent.healthy and not (is_renewed and held.healthy is None):
        words = {None: "has no verdict", True: "is healthy", False: "is unhealthy"}
        yield Breach(f"{old.address} {words[sent.healthy]}", f"it {words[held.healthy]}")
    sent_s, held_s = sent.failed_at_s, held.failed_at_s
    has_delay = sent.client == held.client == "failed" and old.ask.reschedule.enabled
    if sent_s is None or not has_delay:
        return
    if held_s is None or not is_same_time(step, sent_s, held_s):
        observed = "no time is on record" if held_s is None else f"it failed at {held_s} s"
        yield Breach(f"{old.address} failed at {sent_s} s", observed)


def _is_written_off(step: Step, old: Alloc, held: Alloc) -> bool:
    """The scheduler speaks for a node that is silent. Whether it is right is for other rules."""
    if step.is_burst:
        return old.holds and held.client in ("lost", "unknown") and step.was_silent(old.node)
    states = {"lost": ("down", "disconnected"), "unknown": ("disconnected",)}.get(held.client, ())
    # An expiry may come just before the node does.
    node = (step.before if old.client == "unknown" != held.client else step.after).nodes[old.node]
    return old.holds and node.status in states


def is_same_time(step: Step, sent_s: int, held_s: int) -> bool:
    """A real server's clock runs on between two steps, and is read in whole seconds."""
    return -1 <= held_s - sent_s <= step.after.now_s - step.before.now_s + 1
