"""Witnesses of where and why allocations are placed: constraints, counts, progress and scores."""

from collections.abc import Iterator
from itertools import product

from allocheck.checks.rules.candidates import Candidate
from allocheck.checks.rules.plan_order import PlanOrders
from allocheck.checks.rules.score import had_choice, with_room
from allocheck.checks.rules.step import Step
from allocheck.checks.witnesses.base import NEW_VERSION, Among, either
from allocheck.checks.witnesses.subjects import (
    each_full_node,
    each_placement,
    predecessor,
    the_event,
)
from allocheck.spec.allocation.distinct import Limit, limits, sharing
from allocheck.spec.allocation.feasibility import constraints_of, resolve, unsuitable
from allocheck.spec.allocation.scoring import affinities_of
from allocheck.spec.model import Alloc, split_id
from allocheck.spec.model import events as ev

_OPERATORS = {
    "equality": ("=", "==", "is", "!=", "not"),
    "order": ("<", "<=", ">", ">="),
    "presence": ("is_set", "is_not_set"),
    "regexp": ("regexp",),
    "semver": ("semver",),
    "set": ("set_contains", "set_contains_all", "set_contains_any"),
    "version": ("version",),
}


@Among
def _each_operator(step: Step) -> Iterator[tuple[str, str]]:
    """Whether an operator of a placement's constraints "admitted" or "excluded" a node."""
    for alloc in step.placed:
        if operators := {it.operator for it in constraints_of(alloc.job, alloc.ask)}:
            yield from (("admitted", it) for it in operators)
            reasons = (unsuitable(alloc.job, alloc.ask, it) for it in step.after.nodes.values())
            yield from (("excluded", it[0]) for it in reasons if it)


def _constraint(kind: str, verb: str) -> None:
    @_each_operator(
        f"constraints.{kind}-{verb}", f"{kind}: a constraint {verb} a node", "constraints"
    )
    def _is_of_kind(step: Step, outcome: tuple[str, str]) -> object:
        return outcome[0] == verb and outcome[1] in _OPERATORS[kind]


for _kind, _verb in product(_OPERATORS, ("admitted", "excluded")):
    _constraint(_kind, _verb)


@Among
def _each_limit_reached(step: Step) -> Iterator[Limit]:
    nodes = step.after.nodes
    for alloc in (it for it in step.placed if it.ask.count > 1):
        for limit in limits(alloc.job, alloc.ask):
            value = resolve(limit.attribute, nodes[alloc.node]) or ""
            siblings = [it for it in step.after.allocs_of(alloc.job.id) if it.live]
            if len(sharing(limit, value, siblings, nodes)) == limit.most:
                yield limit


@_each_limit_reached(
    "constraints.hosts-full", "a placement reached `distinct_hosts`", "distinct-hosts"
)
def _hosts_full(step: Step, limit: Limit) -> object:
    return limit.operator == "distinct_hosts"


@_each_limit_reached(
    "constraints.property-full", "a placement reached `distinct_property`", "distinct-property"
)
def _property_full(step: Step, limit: Limit) -> object:
    return limit.operator == "distinct_property"


@each_placement("constraints.pool", "a job was placed in a named pool", "pools")
def _pool(step: Step, alloc: Alloc) -> object:
    return alloc.job.pool != "default"


@each_placement(
    "constraints.wildcard", "a wildcard matched a datacenter", "datacenters", "wildcards"
)
def _wildcard(step: Step, alloc: Alloc) -> object:
    return step.after.nodes[alloc.node].datacenter not in alloc.job.datacenters


@each_placement("constraints.namesakes", "two namespaces' namesakes shared a node", "namespaces")
def _namesakes(step: Step, alloc: Alloc) -> object:
    others = {it.job.id for it in step.live_by_node.get(alloc.node, ())} - {alloc.job.id}
    return any(split_id(it)[1] == split_id(alloc.job.id)[1] for it in others)


@the_event("count.scaled-down", "scaling stopped an allocation", "scaling")
def _scaled_down(step: Step, event: ev.Event) -> object:
    return isinstance(event, ev.Scale) and step.stopped


@each_placement("count.replaced", "an update replaced an allocation", NEW_VERSION)
def _replaced(step: Step, alloc: Alloc) -> object:
    previous = predecessor(step, alloc)
    return previous and previous.holds and previous.job.version != alloc.job.version


@the_event(
    "count.finished-kept",
    "an evaluation left finished batch work alone",
    "batch",
    either("evaluate", "updates", "node-down"),
)
def _finished_kept(step: Step, event: ev.Event) -> object:
    return any(
        (alloc.desired, alloc.client, alloc.job.version) == ("run", "complete", job.version)
        for job in map(step.after.jobs.get, step.evaluated)
        if job and job.type == "batch"
        for alloc in step.before.allocs_of(job.id)
    )


@each_placement("progress.woken", "freed capacity woke a blocked job, which was placed")
def _woken(step: Step, alloc: Alloc) -> object:
    return alloc.job.id in step.before.blocked and alloc.job.id not in step.evaluated


@each_full_node(
    "progress.held-by-stopping",
    "only a stopping allocation kept a job out",
    either("scaling", "updates", "stopping", "alloc-stop"),
    never_on=("adapter",),  # which may end an allocation as it stops it, or reuse its room
    since=(1, 5, 0),  # 1.3.14 reuses the room too
)
def _held_by_stopping(step: Step, full: tuple[Candidate, str]) -> object:
    return full[0].waits_for_stops


@each_placement(
    "progress.lost-replaced", "a lost allocation was replaced", either("node-down", "disconnects")
)
def _lost_replaced(step: Step, alloc: Alloc) -> object:
    previous = predecessor(step, alloc)
    return previous and previous.client == "lost" and not alloc.job.per_node


@each_placement("progress.node-changed", "a node that changed let work in", "node-changes")
def _node_changed(step: Step, alloc: Alloc) -> object:
    return isinstance(step.event, ev.UpdateNode) and step.event.node == alloc.node


@each_placement("system.joined", "a system job spread to a node that became available", "system")
def _joined(step: Step, alloc: Alloc) -> object:
    return alloc.job.type == "system" and isinstance(step.event, ev.AddNode | ev.NodeChange)


@each_placement(
    "system.sysbatch-rerun", "a change ran sysbatch work again", "sysbatch", NEW_VERSION
)
def _sysbatch_rerun(step: Step, alloc: Alloc) -> object:
    return alloc.job.type == "sysbatch" and (it := predecessor(step, alloc)) and not it.holds


@Among
def _first_choice(step: Step) -> Iterator[Alloc]:
    """The step's first placement, if several nodes had room for it."""
    for alloc in [] if step.is_racing else had_choice(step)[:1]:
        if len(with_room(step, alloc, next(PlanOrders(step, alloc).holders()))) > 1:
            yield alloc


@_first_choice("score.compared", "a placement had several nodes to choose from")
def _compared(step: Step, alloc: Alloc) -> object:
    return True


@_first_choice("score.affinity", "an affinity bore on such a choice", "affinity")
def _affinity(step: Step, alloc: Alloc) -> object:
    return affinities_of(alloc.job, alloc.ask)


@_first_choice("score.spread", "a spread bore on such a choice", "spread")
def _spread(step: Step, alloc: Alloc) -> object:
    return alloc.job.spreads or alloc.ask.spreads


@_first_choice("score.algorithm", "the spread algorithm bore on such a choice", "algorithms")
def _algorithm(step: Step, alloc: Alloc) -> object:
    return step.after.algorithm == "spread"


@each_placement(
    "score.sticky", "a replacement stayed with its disk", "sticky", NEW_VERSION | {"alloc-stop"}
)
def _sticky(step: Step, alloc: Alloc) -> object:
    return alloc.ask.sticky and (it := predecessor(step, alloc)) and it.node == alloc.node
