"""While a node is silent its allocations are unknown; afterwards one of each survives."""

from collections.abc import Iterator

from allocheck.checks.rules.allocs import is_known_live, names, running_group
from allocheck.checks.rules.base import Breach, Exemption, Verdict, rest_rule, step_rule
from allocheck.checks.rules.exemptions import CHANGED_IN_BURST, TIMER_EARLY, TIMER_LATE
from allocheck.checks.rules.seen import SYSBATCH_OVERLOOKED, is_overlooked
from allocheck.checks.rules.step import Step
from allocheck.spec.allocation.slots import fills_slot, is_held, is_stale_canary
from allocheck.spec.model import Alloc
from allocheck.spec.model.constants import TIMER_EARLY_S, TIMER_LATE_S
from allocheck.spec.model.events import NodeDown
from allocheck.spec.rescheduling.backoff import due_at_s
from allocheck.spec.rescheduling.disconnects import (
    expires_at_s,
    heirs_of,
    is_lost,
    original_wins,
    stops_within_s,
    turns_unknown,
)

KEPT_UNKNOWN = Exemption(
    "kept-unknown",
    "The allocation is past `lost_after`, but its group says `replace = false`.",
    "Docs, disconnect block: it stays unknown until its node reconnects. Newer releases mark it "
    "lost, as the reference does.",
)
SYSTEM_UNDECIDED = Exemption(
    "system-on-disconnected-node",
    "The allocation is a system or sysbatch one that had not started, has no `lost_after`, "
    "or has expired since its job was last evaluated.",
    "Source: the node reconciler's `computeForNode` changes only what is running, and sets no "
    "timer. Older releases also ask for a `lost_after` (`SupportsDisconnectedClients`).",
)
REPLACED_AT_ONCE = Exemption(
    "replaced-at-once",
    "An unknown allocation is replaced ahead of its policy, on a release that means to.",
    "Changelog 1.11.2: such an allocation used to be replaced immediately.",
)
WINNER_GOES_ANYWAY = Exemption(
    "winner-goes-anyway",
    "The allocation that the strategy names has a reason of its own to go: it is outdated, marked "
    "to migrate, evicted, unhealthy, expired, a cancelled canary, unknown in turn, or beyond the "
    "count.",
    "Source: `reconcileReconnecting` comes before the other reasons to stop, and overrules none.",
)


@rest_rule(
    "reconnect.unknown",
    "At rest, an allocation on a disconnected node is unknown if it was running and its group "
    "allows that, until `lost_after`; otherwise it is lost.",
    rank=5050,
    evidence="Docs, disconnect block: `lost_after`.",
    exemptions=(KEPT_UNKNOWN, SYSBATCH_OVERLOOKED, SYSTEM_UNDECIDED, TIMER_LATE),
)
def unknown(step: Step) -> Iterator[Verdict]:
    cluster = step.after
    for alloc in cluster.allocs.values():
        node = cluster.nodes[alloc.node]
        if node.status != "disconnected" or not alloc.live:
            continue
        if turns_unknown(alloc, node) and is_overlooked(step, alloc):
            yield SYSBATCH_OVERLOOKED
        elif turns_unknown(alloc, node) and alloc.ask.disconnect.lost_after_s:
            yield Breach(f"{alloc.address} is unknown", "it reads running")
        elif alloc.job.per_node and not _has_expired_in_sight(step, alloc):
            if alloc.client != "unknown" or is_lost(alloc, node, cluster.now_s):
                yield SYSTEM_UNDECIDED
        elif not is_lost(alloc, node, cluster.now_s - TIMER_LATE_S):
            yield from [TIMER_LATE] * is_lost(alloc, node, cluster.now_s)
        elif alloc.client == "unknown" and not (alloc.ask.disconnect.replace or alloc.job.per_node):
            yield KEPT_UNKNOWN
        else:
            yield Breach(f"{alloc.address} is lost", f"it reads {alloc.client}")


def _has_expired_in_sight(step: Step, alloc: Alloc) -> bool:
    """Whether it had expired already when the step evaluated its job."""
    old, node = step.earlier(alloc), step.after.nodes[alloc.node]
    is_expired = old is not None and is_lost(old, node, step.before.now_s - TIMER_LATE_S)
    return is_expired and alloc.job.id in step.triggered


@step_rule(
    "reconnect.timer",
    "An unknown service or batch allocation has a timer set, no later than its replacement is due "
    "or it expires.",
    rank=6130,
    evidence="Source: `computeDisconnecting` sets both.",
)
def timer(step: Step) -> Iterator[Verdict]:
    now_s, awaits_delay = step.after.now_s, step.after.release.disconnect_awaits_delay
    for alloc in step.after.allocs.values():
        expiry_s = expires_at_s(alloc)
        if expiry_s is None or alloc.job.per_node or expiry_s <= now_s:
            continue
        is_held_back = is_held(alloc, step.after.deployment_of(alloc.job.id))
        due_s = None if alloc.superseded or is_held_back or not awaits_delay else due_at_s(alloc)
        first_s = min(expiry_s, due_s) if due_s and due_s > now_s + TIMER_EARLY_S else expiry_s
        timer_s = alloc.follow_up_at_s
        if alloc.job.id in step.jobs_with_timers and (
            timer_s is None or timer_s > first_s + TIMER_LATE_S
        ):
            yield Breach(
                f"a timer looks at {alloc.address} again in {first_s - now_s} s",
                "none is set" if timer_s is None else f"the first is in {timer_s - now_s} s",
            )


@step_rule(
    "reconnect.replaced-by-policy",
    "An unknown allocation is replaced only if its group says so, and as its reschedule policy "
    "allows.",
    rank=5040,
    only_if="placed",
    evidence="Docs, disconnect block: `replace`.",
    exemptions=(REPLACED_AT_ONCE, TIMER_EARLY),
)
def replaced_by_policy(step: Step) -> Iterator[Verdict]:
    after = step.after
    for alloc in step.placed:
        original = step.previous(alloc)
        if original is None or not original.live or original.client != "unknown":
            continue
        due_s = due_at_s(original)
        if due_s is not None and due_s <= after.now_s:
            continue
        if original.ask.disconnect.replace and not after.release.disconnect_awaits_delay:
            yield REPLACED_AT_ONCE
        elif due_s is None:
            yield Breach(f"{original.address} is not replaced", f"{alloc.address} replaces it")
        elif due_s > after.now_s + TIMER_EARLY_S:
            expected = f"{original.address} is replaced in {due_s - after.now_s} s"
            yield Breach(expected, f"{alloc.address} replaces it now")
        else:
            yield TIMER_EARLY


@step_rule(
    "reconnect.client-stops-first",
    "With `stop_on_client_after`, a lost allocation is replaced only once its client has had the "
    "time to stop it, and a timer is set for then.",
    rank=5045,
    evidence="Docs, disconnect block: `stop_on_client_after`. Source: `WaitClientStop`.",
    exemptions=(TIMER_EARLY, CHANGED_IN_BURST),
    severity="critical",
)
def client_stops_first(step: Step) -> Iterator[Verdict]:
    after = step.after
    for old, new in step.changed:
        wait_s, job_id = stops_within_s(old), old.job.id
        if not (wait_s and old.live and new.client == "lost" and not old.canary):
            continue
        # Its job need not wait for one that it no longer wants.
        if running_group(after.jobs.get(job_id), old.group) and new.migration != "retire":
            timer_s = new.follow_up_at_s
            least_s, most_s = step.before.now_s + wait_s, after.now_s + wait_s
            if timer_s is None or not least_s - TIMER_EARLY_S <= timer_s <= most_s + TIMER_LATE_S:
                observed = "none is set" if timer_s is None else f"in {timer_s - after.now_s} s"
                breach = Breach(f"a timer lets {old.name} be replaced in {wait_s} s", observed)
                is_unclear = step.is_burst and (
                    step.has_changed_job(job_id) or new.migration != "none"
                )
                yield CHANGED_IN_BURST if is_unclear else breach
    for alloc in (it for it in step.placed if not it.canary):
        own = [
            it for it in after.allocs_of(alloc.job.id) if it.group == alloc.group and not it.canary
        ]
        filling = [it for it in own if fills_slot(it, alloc.job)]
        for lost in (it for it in filling if it.client == "lost" and it.index == alloc.index):
            early_s = (lost.follow_up_at_s or 0) - after.now_s
            if len(filling) > alloc.ask.count and early_s > 0:
                breach = Breach(f"{lost.address} is replaced in {early_s} s", "it was replaced now")
                if step.is_burst and lost in step.stopped:
                    yield CHANGED_IN_BURST
                else:
                    yield breach if early_s > TIMER_EARLY_S else TIMER_EARLY


def returned(step: Step) -> Iterator[tuple[Alloc, list[Alloc]]]:
    """Each original that has just come back, and those of its replacements that were live."""
    for old, new in step.changed:
        if not old.live or old.client != "unknown" or old.job.per_node:
            continue
        if any(it.after.allocs.get(old.id, old).client == "running" for it in step.accepted):
            replacements = heirs_of(old, step.before.allocs_of(old.job.id))
            yield new, [step.after.allocs.get(each.id, each) for each in replacements if each.live]


@step_rule(
    "reconnect.one-survives",
    "After a reconnect, exactly one of an up-to-date original and its replacements is live: the "
    "one that the strategy names.",
    rank=5030,
    only_if="changed",
    evidence="Docs, disconnect block: `reconcile`.",
    exemptions=(WINNER_GOES_ANYWAY, CHANGED_IN_BURST),
    severity="critical",
)
def one_survives(step: Step) -> Iterator[Verdict]:
    for original, replacements in returned(step):
        chain = [original, *replacements]
        known = [each for each in chain if each.client != "unknown"]
        live = [each for each in known if each.live]
        if len(live) > 1:
            yield Breach(f"one of {names(known)} survives", f"{len(live)} are live: {names(live)}")
            continue
        is_leaving = original.migration != "none"
        winners = [it for it in replacements if is_leaving or not original_wins(original, it)]
        winner = winners[-1] if winners else original
        if winner.desired == "run":
            continue
        if _goes_anyway(step, winner, chain):
            yield WINNER_GOES_ANYWAY
        elif step.is_burst and _was_touched_by_burst(step, chain):
            yield CHANGED_IN_BURST
        else:
            expected = f"by {original.ask.disconnect.reconcile}, {winner.address} survives"
            yield Breach(expected, f"{names(live) or 'nothing'} does")


def _goes_anyway(step: Step, winner: Alloc, chain: list[Alloc]) -> bool:
    job, ids = step.after.jobs.get(winner.job.id), {it.id for it in chain}
    if job is None or winner.job.version != job.version:
        return True
    before, after = (
        [it for it in side.allocs_of(job.id) if it.group == winner.group and it.id not in ids]
        for side in (step.before, step.after)
    )
    others = [
        it for it in before if fills_slot(it, job) and not step.after.allocs.get(it.id, it).canary
    ]
    # Another original that is back counts again, though its replacement was evicted.
    staying = [it for it in after if is_known_live(it) and step.earlier(it) and not it.canary]
    expiry_s = expires_at_s(step.before.allocs[chain[0].id])
    return (
        (max(len(others), len(staying)) >= winner.ask.count and not winner.canary)
        or winner.migration != "none"
        # A victim that then reconnects reads `stop`, not `evict`.
        or any(winner.id in it.victims for it in step.placed)
        or (winner.deployment is not None and winner.healthy is False)
        or is_stale_canary(winner, step.after.deployment_of(job.id))
        or (expiry_s is not None and expiry_s <= step.after.now_s)
        or any(it.client == "unknown" for it in chain)
    )


def _was_touched_by_burst(step: Step, chain: list[Alloc]) -> bool:
    """Whether another event of the burst bore on the original or its replacements."""
    nodes = {it.node for it in chain}
    silenced = any(isinstance(it, NodeDown) and it.node in nodes for it in step.events)
    return silenced or any(not it.holds for it in chain) or step.has_changed_job(chain[0].job.id)
