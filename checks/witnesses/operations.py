"""Witnesses of deployments, drains, disconnects, devices, scope and scoring."""

from collections.abc import Iterator

from allocheck.checks.rules.deployment import ended
from allocheck.checks.rules.placements import Orders
from allocheck.checks.rules.reconnect import returned
from allocheck.checks.rules.score import choosing, roomy
from allocheck.checks.rules.step import Step
from allocheck.checks.witnesses.base import NEW_VERSION, PORTS, TIME, Need, Witness, either
from allocheck.checks.witnesses.succession import plans_in, predecessor
from allocheck.spec.allocation.devices import IDS, asks_of
from allocheck.spec.allocation.resources import cores_of
from allocheck.spec.allocation.scoring import affinities_of
from allocheck.spec.model import Alloc, split_id
from allocheck.spec.model import events as ev
from allocheck.spec.model.releases import Release

_CANARIES: tuple[Need, ...] = ("deployments", "canaries")


def _to_fail(release: Release) -> tuple[Need, ...]:
    """Older releases wait for the deadline, if there is one."""
    return () if release.deployments_fail_early else (TIME | {"no-deadline"},)


def _to_replace_unknown(release: Release) -> tuple[Need, ...]:
    return ("reschedule", TIME) if release.disconnect_awaits_delay else ()


WITNESSES: tuple[Witness, ...] = (
    Witness("deployment.succeeded", "a deployment succeeded", ("deployments",)),
    Witness("deployment.rolled", "a health report let an update go on", ("deployments",)),
    Witness("deployment.cancelled", "a new version cancelled a deployment", ("deployments",)),
    Witness(
        "deployment.failed",
        "an unhealthy allocation failed a deployment",
        ("deployments",),
        _to_fail,
    ),
    Witness("deployment.overdue", "a deployment missed its deadline", ("deployments", TIME)),
    Witness(
        "deployment.paused-past-deadline", "a pause outlasted a deadline", ("deployments", TIME)
    ),
    Witness("deployment.reverted", "a failed deployment brought a version back", ("deployments",)),
    Witness("deployment.canary", "a canary was placed", _CANARIES),
    Witness(
        "deployment.canary-moved",
        "a canary was migrated or lost",
        (*_CANARIES, either("drains", "alloc-stop", "node-down")),
    ),
    Witness("deployment.promoted", "an operator promoted canaries", _CANARIES),
    Witness("deployment.auto-promoted", "canaries promoted themselves", _CANARIES),
    Witness(
        "deployment.system",
        "a system job was updated in a deployment",
        ("system", "system-deployments", NEW_VERSION),
    ),
    Witness("disruption.drain-paced", "a drain moved one allocation and kept another", ("drains",)),
    Witness(
        "disruption.drain-forced", "a drain's deadline stopped batch work", ("drains", "batch")
    ),
    Witness("disruption.drain-finished", "a drain ended when its last allocation did", ("drains",)),
    Witness("disruption.drain-cancelled", "a drain was cancelled", ("drains",)),
    Witness("disruption.stopped-alone", "an operator stopped one allocation", ("alloc-stop",)),
    Witness("reconnect.unknown", "an allocation turned unknown", ("disconnects",)),
    Witness("reconnect.expired", "an unknown allocation was lost", ("disconnects", TIME)),
    Witness("reconnect.returned", "an unknown allocation came back", ("disconnects",)),
    Witness(
        "reconnect.original-won",
        "an original outlived its replacement",
        ("disconnects",),
        _to_replace_unknown,
    ),
    Witness(
        "reconnect.replacement-won",
        "a replacement outlived its original",
        ("disconnects", "reconnect-strategies"),
        _to_replace_unknown,
    ),
    Witness(
        "devices.in-place",
        "an allocation with devices was updated in place",
        ("devices", either("updates", "scaling")),
    ),
    Witness("devices.several", "one allocation took devices for several asks", ("devices",)),
    Witness("devices.by-id", "a device was chosen by its ID", ("devices", "device-ids")),
    Witness("capacity.memory-max", "a `memory_max` was granted", ("memory-max",)),
    Witness(
        "cores.mixed-speeds", "cores were taken on a node with mixed speeds", ("cores", "topology")
    ),
    Witness(
        "ports.second-address", "a port came from a network's later address", ("addresses", PORTS)
    ),
    Witness("constraints.pool", "a job was placed in a named pool", ("pools",)),
    Witness(
        "constraints.wildcard", "a wildcard matched a datacenter", ("datacenters", "wildcards")
    ),
    Witness("constraints.namesakes", "two namespaces' namesakes shared a node", ("namespaces",)),
    Witness("progress.node-changed", "a node that changed let work in", ("node-changes",)),
    Witness("score.compared", "a placement had several nodes to choose from"),
    Witness("score.affinity", "an affinity bore on such a choice", ("affinity",)),
    Witness("score.spread", "a spread bore on such a choice", ("spread",)),
    Witness("score.algorithm", "the spread algorithm bore on such a choice", ("algorithms",)),
    Witness(
        "score.sticky",
        "a replacement stayed with its disk",
        ("sticky", NEW_VERSION | {"alloc-stop"}),
    ),
    Witness(
        "intake.update", "a job that was running was submitted again", (NEW_VERSION | {"scaling"},)
    ),
    Witness("intake.report", "a client's report changed an allocation"),
    # An adapter is not asked for `refusals` or `statuses`.
    Witness("status.reason", "a failed placement named a resource", never_on=("adapter",)),
    Witness(
        "status.prefix",
        "a job died while one whose ID begins alike waited",
        ("prefixes", either("stopping", "batch")),
        never_on=("adapter",),
    ),
    Witness("evaluation.burst", "events in a burst led to several plans", ("bursts",)),
)


def witnessed(step: Step) -> set[str]:
    seen = {*_of_deployments(step), *_of_nodes(step), *_of_statuses(step)}
    for alloc in step.placed:
        seen.update(_of_a_placement(step, alloc))
    if isinstance(step.event, ev.JobEdit) and step.sent.jobs is not step.before.jobs:
        seen.add("intake.update")
    if isinstance(step.event, ev.ClientEvent):
        seen.add("intake.report")
    if any(asks_of(new.ask) for _, new in step.updated):
        seen.add("devices.in-place")
    for alloc in [] if step.is_racing else choosing(step)[:1]:
        found = roomy(step, alloc, next(Orders(step, alloc).holders()))
        bearing = {
            "compared": True,
            "affinity": affinities_of(alloc.job, alloc.ask),
            "spread": alloc.job.spreads or alloc.ask.spreads,
            "algorithm": step.after.algorithm == "spread",
        }
        seen.update(f"score.{name}" for name, it in bearing.items() if it and len(found) > 1)
    return seen


def _of_deployments(step: Step) -> Iterator[str]:
    event, after = step.event, step.after
    yield from ("deployment.succeeded" for _ in ended(step, "successful"))
    yield from ("deployment.cancelled" for _ in ended(step, "cancelled"))
    for _, new in ended(step, "failed"):
        if not isinstance(event, ev.FailDeployment):
            unhealthy = any(each.unhealthy for each in new.groups.values())
            yield "deployment.failed" if unhealthy else "deployment.overdue"
        if after.jobs[new.job].version != new.version:
            yield "deployment.reverted"
    for old in step.before.deployments.values():
        new = after.deployments.get(old.id, old)
        for name, rollout in new.groups.items():
            if rollout.promoted and name in old.groups and old.groups[name].canarying:
                yield f"deployment.{'' if isinstance(event, ev.Promote) else 'auto-'}promoted"
            if old.status == "paused" and (rollout.deadline_at_s or after.now_s) < after.now_s:
                yield "deployment.paused-past-deadline"
    if any(it.canary and (it.migration != "none" or it.client == "lost") for it in step.stopped):
        yield "deployment.canary-moved"


def _of_nodes(step: Step) -> Iterator[str]:
    event, after = step.event, step.after
    if isinstance(event, ev.CancelDrain):
        yield "disruption.drain-cancelled"
    if isinstance(event, ev.UpdateNode) and any(it.node == event.node for it in step.placed):
        yield "progress.node-changed"
    if isinstance(event, ev.Together) and plans_in(step) > 1:
        yield "evaluation.burst"
    if isinstance(event, ev.ConfirmStop) and any(
        node.drain and not after.nodes[node.name].drain for node in step.before.nodes.values()
    ):
        yield "disruption.drain-finished"
    for old, new in step.changed:
        if old.migration != new.migration:
            if isinstance(event, ev.StopAlloc):
                yield "disruption.stopped-alone"
            elif new.job.type == "batch":
                yield "disruption.drain-forced"
            elif any(it.live and it.job.id == new.job.id for it in after.allocs_on(new.node)):
                yield "disruption.drain-paced"
        if new.client != old.client and "unknown" in (old.client, new.client):
            words = {"unknown": "unknown", "lost": "expired"}
            yield f"reconnect.{words.get(new.client, 'returned')}"
    for original, heirs in returned(step):
        if heirs:
            yield f"reconnect.{'original' if original.live else 'replacement'}-won"


def _of_statuses(step: Step) -> Iterator[str]:
    after = step.after
    if any(short_of for groups in after.refusals.values() for short_of in groups.values()):
        yield "status.reason"
    for job_id, status in after.statuses.items():
        if status.status == "dead" and any(
            other != job_id and other.startswith(job_id) for other in after.blocked
        ):
            yield "status.prefix"


def _of_a_placement(step: Step, alloc: Alloc) -> Iterator[str]:
    after, job, asks = step.after, alloc.job, asks_of(alloc.ask)
    node, previous = after.nodes[alloc.node], predecessor(step, alloc)
    first_addresses = {each.name: each.address for each in reversed(node.networks)}.values()
    updating = alloc.deployment and previous and previous.job.version != job.version
    situations = {
        "deployment.canary": alloc.canary,
        "deployment.rolled": updating and isinstance(step.event, ev.ReportHealth),
        "deployment.system": updating and job.per_node,
        "devices.several": len(asks) > 1,
        "devices.by-id": any(it.attribute == IDS for ask in asks for it in ask.constraints),
        "capacity.memory-max": any(task.memory_max_mb for task in alloc.grant.tasks),
        "cores.mixed-speeds": node.core_speeds and cores_of(alloc),
        "ports.second-address": any(it.address not in first_addresses for it in alloc.grant.ports),
        "constraints.pool": job.pool != "default",
        "constraints.wildcard": node.datacenter not in job.datacenters,
        "constraints.namesakes": any(
            it.live and it.job.id != job.id and split_id(it.job.id)[1] == split_id(job.id)[1]
            for it in after.allocs_on(node.name)
        ),
        "score.sticky": alloc.ask.sticky and previous and previous.node == node.name,
    }
    return (name for name, reached in situations.items() if reached)
