"""While a node is silent its allocations are unknown; afterwards one of each survives."""

from collections.abc import Iterator

from allocheck.checks.rules.base import Breach, Step, names, state_rule, step_rule
from allocheck.spec.cluster import Alloc, Cluster
from allocheck.spec.constants import TIMER_SLACK_S
from allocheck.spec.disconnects import expires_at_s, heirs_of, is_lost, original_wins, turns_unknown
from allocheck.spec.rescheduling import due_at_s


@state_rule(
    "reconnect.unknown",
    "At rest, a service or batch allocation on a disconnected node is unknown if it was running "
    "and its group allows that, until `lost_after`; otherwise it is lost.",
    at_rest=True,
)
def unknown(cluster: Cluster) -> Iterator[Breach]:
    for alloc in cluster.allocs.values():
        node = cluster.nodes[alloc.node]
        if node.status != "disconnected" or alloc.job.per_node:
            continue
        if turns_unknown(alloc, node):
            yield Breach(f"{alloc.address} is unknown", "it reads running", ("unnoticed",))
        # The docs let what may not be replaced stay unknown for good; newer releases do not.
        elif is_lost(alloc, node, cluster.now_s - TIMER_SLACK_S) and alloc.ask.disconnect.replace:
            tag = "expired" if alloc.client == "unknown" else "not-lost"
            yield Breach(f"{alloc.address} is lost", f"it reads {alloc.client}", (tag,))


@step_rule(
    "reconnect.replaced-by-policy",
    "An unknown allocation is replaced only if its group says so, and as its reschedule policy "
    "allows.",
)
def replaced_by_policy(step: Step) -> Iterator[Breach]:
    after = step.after
    for alloc in step.placed:
        original = after.allocs.get(alloc.previous or "")
        if original is None or not original.live or original.client != "unknown":
            continue
        due_s = due_at_s(original)
        if original.ask.disconnect.replace and not after.release.disconnect_awaits_delay:
            continue
        if due_s is None:
            yield Breach(
                f"{original.address} is not replaced", f"{alloc.address} replaces it", ("never",)
            )
        elif due_s > after.now_s + TIMER_SLACK_S:
            expected = f"{original.address} is replaced in {due_s - after.now_s} s"
            yield Breach(expected, f"{alloc.address} replaces it now", ("early",))


def returned(step: Step) -> Iterator[tuple[Alloc, list[Alloc]]]:
    """Each original that has just come back, and its heirs that were live."""
    for old, new in step.changed:
        if (
            old.live
            and old.client == "unknown"
            and new.client == "running"
            and not old.job.per_node
        ):
            heirs = heirs_of(old, step.before.allocs_of(old.job.id))
            yield new, [step.after.allocs[each.id] for each in heirs if each.live]


@step_rule(
    "reconnect.one-survives",
    "After a reconnect, exactly one of an up-to-date original and its replacements is live: the "
    "one that the strategy names.",
)
def one_survives(step: Step) -> Iterator[Breach]:
    after = step.after
    for original, heirs in returned(step):
        line = [each for each in (original, *heirs) if each.client != "unknown"]
        live = [each for each in line if each.live]
        if len(live) > 1:
            expected = f"one of {names(line)} survives"
            yield Breach(expected, f"{len(live)} are live: {names(live)}", ("both",))
        elif _is_simple(step, original, heirs):
            winner = original if all(original_wins(original, it) for it in heirs) else heirs[0]
            if not after.allocs[winner.id].live:
                strategy = original.ask.disconnect.reconcile
                yield Breach(
                    f"by {strategy}, {winner.address} survives",
                    f"{names(live) or 'nothing'} does",
                    ("wrong-one",),
                )


def _is_simple(step: Step, original: Alloc, heirs: list[Alloc]) -> bool:
    """Whether nothing but the strategy has a say."""
    job = step.after.jobs.get(original.job.id)
    group = [it for it in step.before.allocs_of(original.job.id) if it.group == original.group]
    line = {it.id for it in (original, *heirs)}
    others = [it for it in group if it.desired == "run" and not it.superseded and it.id not in line]
    expiry_s = expires_at_s(step.before.allocs[original.id])
    # A victim that then reconnects reads `stop`, not `evict`.
    victims = {victim for it in step.placed for victim in it.victims}
    return (
        job is not None
        and len(heirs) <= 1
        and len(others) < original.ask.count
        and (expiry_s is None or expiry_s > step.before.now_s)
        and all(
            it.job.version == job.version
            and (it.migration, it.canary) == ("none", False)
            and it.desired != "evict"
            and it.id not in victims
            and not (it.deployment and it.healthy is False)  # it is due for replacement anyway
            and it.client != "unknown"
            for it in (original, *heirs)
        )
    )
