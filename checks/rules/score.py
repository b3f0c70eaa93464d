"""Where a scheduler must have compared two nodes, it did not take the worse."""

from collections.abc import Callable, Iterator

from allocheck.checks.rules.base import Breach, Exemption, Verdict, step_rule
from allocheck.checks.rules.candidates import Candidate, candidates_among
from allocheck.checks.rules.exemptions import DEVICE_ORDER, RECONNECTING_NODE, STALE_SNAPSHOT
from allocheck.checks.rules.plan_order import NO_ORDER_FITS, TOO_MANY_ORDERS, PlanOrders
from allocheck.checks.rules.step import Step
from allocheck.spec.allocation import csi
from allocheck.spec.allocation.feasibility import covers
from allocheck.spec.allocation.resources import offer
from allocheck.spec.allocation.scoring import compared, failed_on, score, terms
from allocheck.spec.allocation.slots import Slot
from allocheck.spec.model import Alloc, Grant, replace
from allocheck.spec.model.constants import SCORE_ONE
from allocheck.spec.model.events import NodeUp
from allocheck.spec.model.metrics import Metrics

TOLERANCE = SCORE_ONE // 100  # the table of powers is good to a seventh of this

OWN_RANKING = Exemption(
    "own-ranking",
    "The target claims none of affinity, spread and algorithms, or the scenario asks for "
    "arbitrary choices with `vary`.",
    "Such a target has promised no order among the nodes that fit.",
)
PREEMPTING = Exemption(
    "preempting",
    "The placement has victims. The rules of preemption judge it.",
    "Source: `PreemptionScoringIterator` scores the victims too, and which they would have been on "
    "another node is the scheduler's choice.",
)
STAYED = Exemption(
    "stayed-with-disk",
    "The placement stayed on the node that has its sticky disk.",
    "Docs, ephemeral_disk block: `sticky`.",
)
EVEN_SPREAD = Exemption(
    "even-spread-with-stop",
    "The group spreads without targets, and the plan stops or replaces one of its allocations.",
    "Source: `evenSpreadScoreBoost` finds the lowest count in the order of a map, which matters "
    "once a stop has brought a count to 0.",
)
STOPPED_AGAIN = Exemption(
    "own-allocation-stopping",
    "On the better node, or on the chosen one, an allocation of the same job is still stopping.",
    "Source: `ProposedAllocs` leaves out what the plan stops, and a plan may stop it once more "
    "without trace.",
)
MOVED = Exemption(
    "datacenters-changed",
    "The job's datacenters or pool have changed since the predecessor was placed.",
    "Source: `findPreferredNode` then has no preference.",
)
STOPPING_UNCOUNTED = Exemption(
    "stopping-not-counted",
    "The release is older than 1.4.0, and an allocation on a node with room is still stopping.",
    "Pull request 10446: until then, `AllocsFit` left out what had been told to stop.",
)
DEVICE_TIE = Exemption(
    "device-tie",
    "On a node that was not chosen, two models suit one device ask equally, and the pick decides "
    "how well a later ask's affinities are met.",
    "Source: `createOffer` goes through a node's models in the order of a map.",
)
LIMIT_REACHED_IN_PLAN = Exemption(
    "volume-limit-reached-in-plan",
    "In one order, the plan's earlier placements had brought the chosen node to its limit of CSI "
    "volumes. `volumes.node-limit` judges whether it went beyond.",
    "Source: `CSIVolumeChecker` counts only stored allocations, so such an order is possible.",
)
_OF_SCORES = (
    OWN_RANKING,
    STALE_SNAPSHOT,
    PREEMPTING,
    STAYED,
    EVEN_SPREAD,
    STOPPED_AGAIN,
    DEVICE_TIE,
    LIMIT_REACHED_IN_PLAN,
)
_OF_NODES = (RECONNECTING_NODE, DEVICE_ORDER, TOO_MANY_ORDERS, NO_ORDER_FITS)


def with_room(step: Step, alloc: Alloc, holders: list[Alloc]) -> list[Candidate]:
    """The nodes that could have taken this placement beside the holders."""
    cluster, slot = step.after, Slot(alloc.ask, alloc.index)
    if any(it.sticky for it in alloc.ask.volumes):  # what is placed later has claimed nothing yet
        later = {it.id for it in step.placed if it.placed_in >= alloc.placed_in}
        later.difference_update(it.id for it in holders)
        earlier = {key: it for key, it in cluster.allocs.items() if key not in later}
        cluster = replace(cluster, allocs=earlier)
    found = candidates_among(cluster, alloc.job, slot, holders, is_exact=step.ranks_like_nomad)
    return [it for it in found if it.has_room]


def had_choice(step: Step) -> list[Alloc]:
    """The placements that may have had a choice of nodes."""
    has_choice = sum(node.takes_work for node in step.after.nodes.values()) > 1
    return [it for it in step.placed if not it.job.per_node] if has_choice else []


@step_rule(
    "score.not-worse",
    "A service or batch allocation goes to the best, within 0.01, of as many nodes with room as "
    "are compared: by fit, anti-affinity, reschedule penalty, affinity and spread.",
    rank=7010,
    only_if="placed",
    evidence="Docs, allocation placement. Source: `SetNodes` and `Select` set how many nodes are "
    "compared, and `MaxScoreIterator` takes the best.",
    exemptions=(*_OF_SCORES, *_OF_NODES),
    severity="minor",
    harmless=True,
)
def not_worse(step: Step) -> Iterator[Verdict]:
    for alloc in had_choice(step):
        if excuse := _why_not_compared(step, alloc):
            yield excuse
        else:
            yield from _in_every_order(step, alloc, _worse)


def _why_not_compared(step: Step, alloc: Alloc) -> Exemption | None:
    previous = step.previous(alloc)
    if step.after.choice_seed or not step.ranks_like_nomad:
        return OWN_RANKING
    if step.is_racing:
        return STALE_SNAPSHOT
    if alloc.victims:
        return PREEMPTING
    if previous and alloc.ask.sticky and previous.node == alloc.node:
        return STAYED
    return None


def _in_every_order(
    step: Step,
    alloc: Alloc,
    judge: Callable[[Step, Alloc, list[Alloc], list[Candidate]], Verdict | None],
) -> Iterator[Verdict]:
    """A choice is a breach only if `judge` objects in every order that its plan allows."""
    orders, verdicts = PlanOrders(step, alloc), list[Verdict]()
    for holders in orders.holders():
        found = with_room(step, alloc, holders)
        # In an order in which its node had no room, it cannot have gone there.
        if any(it.node.name == alloc.node for it in found):
            if (verdict := judge(step, alloc, holders, found)) is None:
                return
            verdicts.append(verdict)
        elif _plan_reached_limit(step, alloc, holders):
            verdicts.append(LIMIT_REACHED_IN_PLAN)
    excuses = [it for it in verdicts if isinstance(it, Exemption)]
    excuses += [TOO_MANY_ORDERS] * (not orders.is_complete)
    yield (*excuses, *verdicts, NO_ORDER_FITS)[0]


def _plan_reached_limit(step: Step, alloc: Alloc, holders: list[Alloc]) -> bool:
    """Whether a limit of CSI volumes keeps it off its node only beside its own plan's holders."""
    cluster = step.after
    asking = (cluster, alloc.job.id, alloc.ask, alloc.index, cluster.nodes[alloc.node])
    stored = [it for it in holders if it.placed_in != alloc.placed_in]
    return bool(csi.why_refused(*asking, holders)) and not csi.why_refused(*asking, stored)


def _worse(
    step: Step, alloc: Alloc, holders: list[Alloc], found: list[Candidate]
) -> Verdict | None:
    if len(found) < 2:
        return None
    after, job, group = step.after, alloc.job, alloc.ask
    scored = _terms_by_node(step, alloc, holders, found)
    bar = score(scored[alloc.node]) + TOLERANCE
    better = [it for it in found if score(scored[it.node.name]) > bar]
    # The scheduler takes the best of those that it compares, and may not have met the others.
    looked_at = sum(node.takes_work and covers(job, node) for node in after.nodes.values())
    unmet = max(0, len(found) - compared(after, job, group, looked_at))
    unmet *= step.neighbours is None  # a part of the cluster cannot tell how many there were
    if len(better) <= unmet:
        return None
    chosen = next(it for it in found if it.node.name == alloc.node)
    doubts = [_doubt_about(step, it) or _doubt_about(step, chosen) or _tie(it) for it in better]
    certain = [it for it, doubt in zip(better, doubts, strict=True) if not doubt]
    if len(certain) <= unmet:
        return next(filter(None, doubts))
    if _spreads_evenly_after_a_stop(step, alloc):
        return EVEN_SPREAD
    best = max((it.node.name for it in certain), key=lambda name: score(scored[name]))
    return Breach(
        f"{alloc.name} goes to {best}, which scores {_in_words(scored[best])}",
        f"it went to {alloc.node}, which scores {_in_words(scored[alloc.node])}",
    )


def _terms_by_node(
    step: Step, alloc: Alloc, holders: list[Alloc], found: list[Candidate]
) -> dict[str, dict[str, int]]:
    penalised = failed_on(step.previous(alloc))
    return {
        it.node.name: terms(step.after, alloc.job, alloc.ask, it.node, grant, holders, penalised)
        for it in found
        if isinstance(grant := _grant_on(it, alloc), Grant)
    }


def _grant_on(candidate: Candidate, alloc: Alloc) -> Grant | str:
    """Where a tie between device models was broken, only the allocation's grant tells how."""
    if candidate.node.name == alloc.node and candidate.device_score_varies:
        return alloc.grant
    return offer(candidate.node, alloc.ask, candidate.holders)


def _tie(candidate: Candidate) -> Exemption | None:
    return DEVICE_TIE if candidate.device_score_varies else None


def _doubt_about(step: Step, candidate: Candidate) -> Exemption | None:
    name = candidate.node.name
    if step.event == NodeUp(name) and step.before.nodes[name].status == "disconnected":
        return RECONNECTING_NODE
    if any(it.stopping and it.job.id == candidate.job.id for it in candidate.holders):
        return STOPPED_AGAIN
    return DEVICE_ORDER if candidate.order_matters else None


@step_rule(
    "score.reported",
    "The best score on a service or batch allocation's record is that of its own node, or of a "
    "better one with room, within 0.01. So is each term that it records for its own node. One "
    "with victims records a term for them.",
    rank=7020,
    only_if="placed",
    evidence="Docs, `alloc status`: placement metrics; disconnect block: `best_score` goes by it.",
    exemptions=(*_OF_SCORES, STOPPING_UNCOUNTED, TOO_MANY_ORDERS, NO_ORDER_FITS),
    severity="minor",
    harmless=True,
)
def reported(step: Step) -> Iterator[Verdict]:
    # Only a target that reports its metrics must record every score.
    for alloc in (it for it in step.placed if step.after.metrics and not it.job.per_node):
        excuse = _why_not_compared(step, alloc)
        if excuse is PREEMPTING and (said := _recorded_terms(step, alloc)):
            # The term falls with the victims' priorities, but below 0.99 only far beyond 100.
            is_recorded = abs(said.get("preemption", 0) - SCORE_ONE) <= TOLERANCE
            expected = f"{alloc.name} scores 1.00 for its victims on {alloc.node}"
            yield excuse if is_recorded else Breach(expected, f"its record says {_in_words(said)}")
        elif excuse and excuse is not STAYED:
            yield excuse
        else:
            yield from _in_every_order(step, alloc, _misreported)


def _recorded_terms(step: Step, alloc: Alloc) -> dict[str, int]:
    return dict(step.after.metrics.get(alloc.job.id, Metrics()).terms.get(alloc.id, {}))


def _misreported(
    step: Step, alloc: Alloc, holders: list[Alloc], found: list[Candidate]
) -> Verdict | None:
    chosen = next(it for it in found if it.node.name == alloc.node)
    job, group, penalised = alloc.job, alloc.ask, failed_on(step.previous(alloc))
    own = terms(step.after, job, group, chosen.node, alloc.grant, holders, penalised)
    # A node that scores nothing or less may be passed over, though it turns out to be the best.
    others = _terms_by_node(step, alloc, holders, [it for it in found if it is not chosen])
    scores = [score(own), *(score(it) for it in others.values() if score(it) > score(own))]
    said = _recorded_terms(step, alloc)
    untrue = {name: it for name, it in said.items() if abs(it - own.get(name, 0)) > TOLERANCE}
    if not untrue and any(abs(it - alloc.score) <= TOLERANCE for it in scores):
        return None
    stopping = {it.job.id for each in found for it in each.holders if it.stopping}
    if job.id in stopping:
        return STOPPED_AGAIN
    if stopping and not step.after.release.scores_stopping:
        return STOPPING_UNCOUNTED
    if _spreads_evenly_after_a_stop(step, alloc):
        return EVEN_SPREAD
    has_tie = any(it.device_score_varies for it in found if it is not chosen)
    if has_tie and not untrue and alloc.score > score(own):
        return DEVICE_TIE
    expected = f"{alloc.name} scores {_in_words(own)} on {alloc.node}"
    parts = "".join(f", {name} {value / SCORE_ONE:.2f}" for name, value in untrue.items())
    return Breach(expected, f"its record says {alloc.score / SCORE_ONE:.2f}{parts}")


def _spreads_evenly_after_a_stop(step: Step, alloc: Alloc) -> bool:
    is_even = any(not it.targets for it in alloc.job.spreads + alloc.ask.spreads)
    return is_even and bool(step.stopped_of(alloc.job.id, alloc.group))


@step_rule(
    "score.sticky",
    "With a sticky disk, a replacement stays on its predecessor's node if it fits there.",
    rank=7000,
    only_if="placed",
    evidence="Docs, ephemeral_disk block: `sticky`.",
    exemptions=(STALE_SNAPSHOT, MOVED, *_OF_NODES),
    harmless=True,
)
def sticky(step: Step) -> Iterator[Verdict]:
    for alloc in had_choice(step):
        previous = step.previous(alloc)
        if previous is None or not alloc.ask.sticky or alloc.node == previous.node:
            continue
        if step.is_racing:
            yield STALE_SNAPSHOT
        elif len({(it.job.datacenters, it.job.pool) for it in (previous, alloc)}) > 1:
            yield MOVED
        else:
            yield from _in_every_order(step, alloc, _left_its_disk)


def _left_its_disk(
    step: Step, alloc: Alloc, holders: list[Alloc], found: list[Candidate]
) -> Verdict | None:
    home = step.after.allocs[alloc.previous or ""].node
    for candidate in (it for it in found if it.node.name == home):
        if (doubt := _doubt_about(step, candidate)) and doubt is not STOPPED_AGAIN:
            return doubt
        return Breach(f"{alloc.name} stays on {home}", f"it went to {alloc.node}")
    return None


def _in_words(found: dict[str, int]) -> str:
    parts = ", ".join(f"{name} {value / SCORE_ONE:.2f}" for name, value in found.items())
    return f"{score(found) / SCORE_ONE:.2f} ({parts})"
