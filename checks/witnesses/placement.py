"""Witnesses of placement, preemption, rescheduling and the ledger."""

from collections.abc import Iterator

from allocheck.checks.rules.missing import Opening, openings
from allocheck.checks.rules.reschedule import reschedules
from allocheck.checks.rules.step import Step
from allocheck.checks.witnesses.base import NEW_VERSION, PORTS, TIME, Need, Witness, either
from allocheck.checks.witnesses.succession import plans_in, predecessor
from allocheck.spec.allocation.distinct import limits, sharing
from allocheck.spec.allocation.feasibility import constraints_of, resolve, unsuitable
from allocheck.spec.allocation.resources import capacity, charge, cores_of, offer, usage
from allocheck.spec.model import Alloc
from allocheck.spec.model import events as ev
from allocheck.spec.rescheduling.backoff import due_at_s

_SHORTAGES: dict[str, tuple[Need, ...]] = {
    "cpu": (), "memory": (), "disk": ("disk",), "cores": ("cores",),
    "static-port": ("static-ports",), "dynamic-port": ("dynamic-ports",),
}  # fmt: skip
# No release preempts for these: see no-preemption-for-cores and no-preemption-for-dynamic-ports in
# the catalogue.
_NEVER_FREED_BY_NOMAD = ("cores", "dynamic-port")
_FAILURES: tuple[Need, ...] = ("failures", "reschedule")
_IN_PLACE = either("updates", "scaling")
_OPERATORS = {
    "=": "equality", "==": "equality", "is": "equality", "!=": "equality", "not": "equality",
    "<": "order", "<=": "order", ">": "order", ">=": "order",
    "is_set": "presence", "is_not_set": "presence", "regexp": "regexp",
    "version": "version", "semver": "semver",
    "set_contains": "set", "set_contains_all": "set", "set_contains_any": "set",
}  # fmt: skip
_KINDS = sorted(set(_OPERATORS.values()))

WITNESSES: tuple[Witness, ...] = (
    Witness("capacity.exact-fit", "a placement used a node's last MHz or MB"),
    *(
        Witness(f"capacity.short-of-{it}", f"a job blocked for {it}", _SHORTAGES[it])
        for it in ("cpu", "memory", "disk")
    ),
    Witness(
        "capacity.phases", "lifecycle phases lowered an allocation's charge", ("tasks", "lifecycle")
    ),
    Witness("ports.short-of-static-port", "a job blocked for a static port", ("static-ports",)),
    Witness("ports.short-of-dynamic-port", "a job blocked for a dynamic port", ("dynamic-ports",)),
    Witness("ports.in-place", "an allocation with ports was updated in place", (PORTS, _IN_PLACE)),
    Witness(
        "ports.shared", "`ignore_collision` shared a port", ("static-ports", "ignore-collision")
    ),
    Witness(
        "ports.host-network", "a port was taken from a named host network", (PORTS, "host-networks")
    ),
    Witness("cores.short-of-cores", "a job blocked for cores", ("cores",)),
    Witness(
        "cores.in-place", "an allocation with cores was updated in place", ("cores", _IN_PLACE)
    ),
    Witness("cores.across-a-gap", "a task's cores were not consecutive", ("cores", "core-gaps")),
    *(
        Witness(
            f"constraints.{kind}-{verb}", f"{kind}: a constraint {verb} a node", ("constraints",)
        )
        for kind in _KINDS
        for verb in ("admitted", "excluded")
    ),
    Witness("constraints.hosts-full", "a placement reached `distinct_hosts`", ("distinct-hosts",)),
    Witness(
        "constraints.property-full",
        "a placement reached `distinct_property`",
        ("distinct-property",),
    ),
    Witness("count.scaled-down", "scaling stopped an allocation", ("scaling",)),
    Witness("count.replaced", "an update replaced an allocation", (NEW_VERSION,)),
    Witness(
        "count.finished-kept",
        "an evaluation left finished batch work alone",
        ("batch", either("evaluate", "updates", "node-down")),
    ),
    Witness("progress.woken", "freed capacity woke a blocked job, which was placed"),
    Witness(
        "progress.held-by-stopping",
        "only a stopping allocation kept a job out",
        (either("scaling", "updates", "stopping", "alloc-stop"),),
        never_on=("adapter",),  # which may end an allocation as it stops it, or reuse its room
        since=(1, 5, 0),  # 1.3.14 reuses the room too
    ),
    Witness(
        "progress.lost-replaced",
        "a lost allocation was replaced",
        (either("node-down", "disconnects"),),
    ),
    *(
        Witness(
            f"preemption.freed-{it}",
            f"a preemption made room for {it}",
            ("preemption", *needs),
            never_on=("nomad",) if it in _NEVER_FREED_BY_NOMAD else (),
        )
        for it, needs in _SHORTAGES.items()
    ),
    Witness(
        "preemption.freed-devices", "a preemption made room for a device", ("preemption", "devices")
    ),
    Witness("devices.short-of-devices", "a job blocked for a device", ("devices",)),
    Witness("preemption.several", "one placement evicted several allocations", ("preemption",)),
    Witness("preemption.follow-up", "a victim's job was placed again at once", ("preemption",)),
    Witness("reschedule.several", "one plan rescheduled several allocations", _FAILURES),
    Witness("reschedule.exhausted", "an allocation failed with its attempts spent", _FAILURES),
    Witness("reschedule.timer-set", "a delay set a timer", _FAILURES),
    Witness("reschedule.timer-rang", "a timer rescheduled an allocation", (*_FAILURES, TIME)),
    Witness("reschedule.forced", "an operator forced a reschedule", (*_FAILURES, "evaluate")),
    Witness("reschedule.exponential", "an exponential delay grew", _FAILURES),
    Witness("reschedule.fibonacci", "a fibonacci delay grew", _FAILURES),
    Witness("system.joined", "a system job spread to a node that became available", ("system",)),
    Witness("system.sysbatch-rerun", "a change ran sysbatch work again", ("sysbatch", NEW_VERSION)),
    Witness("evaluation.several-plans", "one event led to placements by several plans"),
    Witness("purity.dry-run-refused", "a dry run could not place a group", ("dry-run",)),
    Witness(
        "purity.dry-run-preempting", "a dry run ran with preemption on", ("dry-run", "preemption")
    ),
    Witness("elastic.refused", "a workload was refused for the budget", ("elastic",)),
    Witness("elastic.partial", "an increase was granted in part", ("elastic",)),
    Witness("elastic.forced", "a forced minimum took a node over budget", ("elastic",)),
    Witness("elastic.buffer", "a first request or a migration cleared a buffer", ("elastic",)),
    Witness("elastic.woke", "a workload's shrinking let a blocked job in", ("elastic",)),
    Witness(
        "agreement.choice",
        "both sides placed an allocation on a cluster of several nodes",
        never_on=("nomad", "adapter"),
    ),
)


def witnessed(step: Step) -> set[str]:
    seen = {
        *_of_blocked_jobs(step),
        *_of_the_event(step),
        *_of_reschedules(step),
        *_of_ledgers(step),
    }
    for alloc in step.placed:
        seen.update(_of_a_placement(step, alloc), _of_its_constraints(step, alloc))
    for _, alloc in step.updated:
        if alloc.grant.ports:
            seen.add("ports.in-place")
        if cores_of(alloc):
            seen.add("cores.in-place")
    return seen


def _of_blocked_jobs(step: Step) -> Iterator[str]:
    for job_id in step.after.blocked - step.before.blocked:
        for opening in (it for it in openings(step, job_id) if isinstance(it, Opening)):
            short_of = offer(opening.node, opening.slot.group, opening.holders)
            if isinstance(short_of, str):
                family = {
                    "cores": "cores",
                    "devices": "devices",
                    "static-port": "ports",
                    "dynamic-port": "ports",
                }
                yield f"{family.get(short_of, 'capacity')}.short-of-{short_of}"
                live = [each for each in opening.holders if each.live]
                if not isinstance(offer(opening.node, opening.slot.group, live), str):
                    yield "progress.held-by-stopping"


def _of_the_event(step: Step) -> Iterator[str]:
    event, after = step.event, step.after
    if isinstance(event, ev.Scale) and step.stopped:
        yield "count.scaled-down"
    if isinstance(event, ev.DryRun) and after.forecast:
        yield "purity.dry-run-refused"
    if isinstance(event, ev.DryRun) and {"service", "batch"} & after.preemption:
        yield "purity.dry-run-preempting"
    if plans_in(step) > 1:
        yield "evaluation.several-plans"
    if step.reference is not None and step.placed and len(after.nodes) > 1:
        yield "agreement.choice"
    for job in (after.jobs[job_id] for job_id in step.evaluated & after.jobs.keys()):
        if job.type == "batch" and any(
            (alloc.desired, alloc.client, alloc.job.version) == ("run", "complete", job.version)
            for alloc in step.before.allocs_of(job.id)
        ):
            yield "count.finished-kept"
    for old, new in step.changed:
        if old.holds and new.client == "failed" and new.attempts and due_at_s(new) is None:
            yield "reschedule.exhausted"
        # One that turns unknown gets a timer too, but not for a delay.
        if new.client == "failed" and old.follow_up_at_s is None and new.follow_up_at_s is not None:
            yield "reschedule.timer-set"


def _of_reschedules(step: Step) -> Iterator[str]:
    pairs = list(reschedules(step))
    if len({alloc.placed_in for _, alloc in pairs}) < len(pairs):
        yield "reschedule.several"
    for failed, alloc in pairs:
        policy = failed.ask.reschedule
        if failed.forced:
            yield "reschedule.forced"
        if isinstance(step.event, ev.Wait):
            yield "reschedule.timer-rang"
        if alloc.attempts and alloc.attempts[-1].delay_s > policy.delay_s:
            yield f"reschedule.{policy.delay_function}"


def _of_ledgers(step: Step) -> Iterator[str]:
    event = step.event
    if not isinstance(event, ev.LedgerEvent):
        return
    old, new = (
        it.nodes[event.node].workloads.get(event.workload) for it in (step.before, step.after)
    )
    if isinstance(event, ev.AddWorkload) and new is None and not event.trial:
        yield "elastic.refused"
    if step.placed:
        yield "elastic.woke"
    if old and new and old.buffer:
        yield "elastic.buffer"
    if old and new and new.reserved > old.reserved:
        account = step.after.accounts[f"{event.node}/{new.resource}"]
        if new.pressure:
            yield "elastic.partial"
        if account.reserved > account.budget:
            yield "elastic.forced"


def _of_a_placement(step: Step, alloc: Alloc) -> Iterator[str]:
    node, previous = step.after.nodes[alloc.node], predecessor(step, alloc)
    live = [each for each in step.live_in(alloc.placed_in) if each.node == node.name]
    others = [each for each in live if each is not alloc]
    used = usage(each.grant for each in live)
    if any(amount == most for amount, most in zip(used, capacity(node), strict=True)):
        yield "capacity.exact-fit"
    if charge(alloc.grant).memory < sum(task.memory_mb for task in alloc.grant.tasks):
        yield "capacity.phases"
    taken = {(port.address, port.number) for each in others for port in each.grant.ports}
    if any((port.address, port.number) in taken for port in alloc.grant.ports):
        yield "ports.shared"
    if any(port.network != "default" for port in alloc.ask.ports):
        yield "ports.host-network"
    if any(t.cores and max(t.cores) - min(t.cores) >= len(t.cores) for t in alloc.grant.tasks):
        yield "cores.across-a-gap"
    if alloc.job.id in step.before.blocked and alloc.job.id not in step.evaluated:
        yield "progress.woken"
    if previous and previous.client == "lost" and not alloc.job.per_node:
        yield "progress.lost-replaced"
    if previous and previous.holds and previous.job.version != alloc.job.version:
        yield "count.replaced"
    if alloc.job.type == "system" and isinstance(step.event, ev.AddNode | ev.NodeChange):
        yield "system.joined"
    if alloc.job.type == "sysbatch" and previous and not previous.holds:
        yield "system.sysbatch-rerun"
    if any(each.desired == "evict" and each.job.id == alloc.job.id for each in step.stopped):
        yield "preemption.follow-up"
    if victims := [step.after.allocs[it] for it in alloc.victims if it in step.after.allocs]:
        if isinstance(short_of := offer(node, alloc.ask, others + victims), str):
            yield f"preemption.freed-{short_of}"
        if len(victims) > 1:
            yield "preemption.several"


def _of_its_constraints(step: Step, alloc: Alloc) -> Iterator[str]:
    nodes = step.after.nodes
    kinds = {_OPERATORS.get(each.operator) for each in constraints_of(alloc.job, alloc.ask)}
    if kinds - {None}:
        yield from (f"constraints.{kind}-admitted" for kind in kinds if kind)
        reasons = (unsuitable(alloc.job, alloc.ask, node) for node in nodes.values())
        excluding = {_OPERATORS.get(reason[0]) for reason in reasons if reason}
        yield from (f"constraints.{kind}-excluded" for kind in excluding if kind)
    for limit in limits(alloc.job, alloc.ask):
        value = resolve(limit.attribute, nodes[alloc.node]) or ""
        siblings = [each for each in step.after.allocs_of(alloc.job.id) if each.live]
        if alloc.ask.count > 1 and len(sharing(limit, value, siblings, nodes)) == limit.most:
            yield f"constraints.{limit.operator.removeprefix('distinct_')}-full"
