"""The `status` rules for a real server's own account of an evaluation."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Set
from itertools import product, starmap
from operator import attrgetter

from allocheck.checks.rules.base import Breach, Exemption, Verdict, step_rule
from allocheck.checks.rules.exemptions import DEVICE_ORDER, RECONNECTING_NODE, STALE_SNAPSHOT
from allocheck.checks.rules.step import Step
from allocheck.spec.allocation.devices import IDS, asks_of, matching, order_matters, unmet_ask
from allocheck.spec.allocation.distinct import limits
from allocheck.spec.allocation.feasibility import constraints_of, covers, unsuitable
from allocheck.spec.model import Group, Job, Node, replace
from allocheck.spec.model.events import NodeUp
from allocheck.spec.model.metrics import Blocked, Failure, Metrics

OLDER_REACH = Exemption(
    "older-version-searched",
    "The job is being deployed, and has allocations of another version, whose replacements are "
    "sought by that version's terms.",
    "Source: `computePlacements` changes its job and its nodes for a downgraded placement.",
)
DEVICES_ADDED_UP = Exemption(
    "devices-added-up",
    "A node has a model that matches each of a group's device asks, but too few instances that "
    "would do. It may count as full, rather than as unsuitable.",
    "Source: `hasDevices` adds up the instances of all matching models, whatever their IDs, and "
    "leaves the rest to `createOffer`.",
)
CSI_ESCAPES = Exemption(
    "csi-escapes",
    "The job has a CSI volume, and its blocked evaluation escapes node classes for that.",
    "Changelog 2.0.5, GH-28275. Source: `EvalEligibility.SetJob`.",
)
_UNIQUE = re.compile(r"\$\{(node\.|attr\.|meta\.)?unique\.")
_DOUBTS = (STALE_SNAPSHOT, RECONNECTING_NODE, OLDER_REACH, DEVICE_ORDER, DEVICES_ADDED_UP)
_DOCS = "Docs, `job status` and `eval status`: placement failures, and queued allocations."


@step_rule(
    "status.metrics",
    "The report of a failed placement adds up: it has looked at each ready node in the job's "
    "reach, gives one reason for each, calls filtered those that do not suit, counts them truly "
    "by class, and says how much CPU and memory is lacking. That of any placement counts the "
    "ready nodes in each datacenter truly.",
    rank=8022,
    only_if="has_metrics",
    evidence=_DOCS,
    exemptions=_DOUBTS,
    harmless=True,
    severity="minor",
)
def metrics(step: Step) -> Iterator[Verdict]:
    for job, said in _reports(step):
        for name, it in said.failures.items():
            subject = f"the failure of {job.id}.{name}"
            if (it.filtered, it.exhausted) != (it.filter_reasons, it.exhaustion_reasons):
                expected = f"{subject} has reasons for {it.filtered + it.exhausted} nodes"
                yield Breach(expected, f"it has {it.filter_reasons + it.exhaustion_reasons}")
            elif it.filtered + it.exhausted != it.evaluated:
                expected = f"{subject} accounts for the {it.evaluated} nodes that it evaluated"
                yield Breach(expected, f"{it.filtered} are filtered, and {it.exhausted} exhausted")
            elif not job.per_node:  # whose nodes are searched one at a time
                yield from _wrong_nodes(step, job, name, it)
            elif it.exhausted:  # one that only filters is a sum of reasons, with no such count
                yield from _miscounted(step, job, subject, it.available)
            yield from _wrong_totals(step, job, name, it)
        for alloc in (it for it in step.placed if it.id in said.available):
            subject = f"the placement of {alloc.address}"
            yield from _miscounted(step, job, subject, said.available[alloc.id])


def _reports(step: Step) -> Iterator[tuple[Job, Metrics]]:
    jobs = step.after.jobs
    return ((jobs[key], it) for key, it in step.after.metrics.items() if key in jobs)


def _searched(step: Step, job: Job) -> list[Node]:
    return [it for it in step.after.nodes.values() if it.takes_work and covers(job, it)]


def _miscounted(step: Step, job: Job, subject: str, said: Mapping[str, int]) -> Iterator[Verdict]:
    if (ready := Counter(it.datacenter for it in _searched(step, job))) != said:
        expected = f"{subject} counts {ready.total()} ready nodes, each in its datacenter"
        breach = Breach(expected, f"it counts {sum(said.values())}")
        yield _why_other_nodes(step, job, attrgetter("datacenters", "pool")) or breach


def _wrong_nodes(step: Step, job: Job, name: str, said: Failure) -> Iterator[Verdict]:
    nodes, subject = _searched(step, job), f"the failure of {job.id}.{name}"
    if (Counter(it.datacenter for it in nodes), len(nodes)) != (said.available, said.evaluated):
        observed = f"it evaluated {said.evaluated}, of {sum(said.available.values())} available"
        breach = Breach(f"{subject} has looked at {len(nodes)} nodes", observed)
        yield _why_other_nodes(step, job, attrgetter("datacenters", "pool")) or breach
    elif group := job.group(name):
        unsuited = sum(bool(unsuitable(job, group, it)) for it in nodes)
        # Volumes and distinct limits filter more, by where the plan had got to.
        may_be_more = group.volumes or any(limits(job, group))
        if said.filtered < unsuited or (said.filtered > unsuited and not may_be_more):
            expected = f"{subject} filters {unsuited} unsuitable nodes"
            yield _why_other_verdicts(step, job) or Breach(expected, f"it filters {said.filtered}")


def _wrong_totals(step: Step, job: Job, name: str, said: Failure) -> Iterator[Verdict]:
    nodes, subject = _searched(step, job), f"the failure of {job.id}.{name}"
    group = job.group(name)
    # A sysbatch group tries each node once for each of its count, and sums what is filtered.
    tries = nodes * (group.count if group and job.per_node and not said.exhausted else 1)
    classes = Counter(it.node_class for it in tries if it.node_class)
    if said.evaluated == len(tries) and classes != said.by_class:
        expected = f"{subject} counts {classes.total()} nodes that have a class, each in its own"
        breach = Breach(expected, f"it counts {sum(said.by_class.values())}")
        yield _why_other_nodes(step, job, attrgetter("datacenters", "pool")) or breach
    tasks = group.tasks if group else ()
    cpu_mhz = sum(it.cpu_mhz for it in tasks if not it.cores)
    each = {"cpu": cpu_mhz, "memory": sum(it.memory_mb for it in tasks)}
    for dimension, amount in said.shortfall.items():
        if amount != (lacking := said.unplaced * each[dimension]):
            breach = Breach(f"{subject} lacks {lacking} of {dimension}", f"it says {amount}")
            yield _why_other_nodes(step, job, attrgetter("spec")) or breach


def _why_other_nodes(step: Step, job: Job, terms: Callable[[Job], object]) -> Exemption | None:
    """Why the search may have met other nodes than it would now, or gone by other `terms`."""
    if step.is_racing:
        return STALE_SNAPSHOT
    if isinstance(step.event, NodeUp):
        return RECONNECTING_NODE
    has_older = any(terms(it.job) != terms(job) for it in step.after.allocs_of(job.id))
    return OLDER_REACH if has_older and step.after.deployment_of(job.id) else None


def _why_other_verdicts(step: Step, job: Job) -> Exemption | None:
    pairs = list(product(_searched(step, job), job.groups))
    if doubt := _why_other_nodes(step, job, attrgetter("spec")):
        return doubt
    if any(starmap(order_matters, pairs)):
        return DEVICE_ORDER
    return DEVICES_ADDED_UP if any(starmap(_is_short_of_devices, pairs)) else None


def _is_short_of_devices(node: Node, group: Group) -> bool:
    """Whether it has the right models, but too few of the right instances."""
    loose = (
        replace(ask, constraints=tuple(it for it in ask.constraints if it.attribute != IDS))
        for ask in asks_of(group)
    )
    has_models = all(any(matching(ask, it) for it in node.devices) for ask in loose)
    return has_models and unmet_ask(node, group) is not None


@step_rule(
    "status.queued",
    "An evaluation of a service or batch job counts as queued just the allocations that it failed "
    "to place, and names the blocked evaluation that will try them again.",
    rank=8024,
    only_if="has_metrics",
    evidence=_DOCS,
    harmless=True,
    severity="minor",
)
def queued(step: Step) -> Iterator[Verdict]:
    for job, said in _reports(step):
        if job.per_node:
            continue
        for name in sorted(said.failures.keys() | said.queued.keys()):
            unplaced = said.failures[name].unplaced if name in said.failures else 0
            if unplaced != (counted := said.queued.get(name, 0)):
                expected = f"{job.id}.{name} has {unplaced} queued, as its failure says"
                yield Breach(expected, f"its evaluation counts {counted}")
        if said.failures and not said.names_blocked:
            yield Breach(f"the evaluation of {job.id} names its blocked one", "it names none")


@step_rule(
    "status.blocked",
    "A service or batch job's blocked evaluation says truly whether its constraints escape node "
    "classes, and if they do not, which classes are eligible.",
    rank=8026,
    only_if="has_metrics",
    evidence="Docs, HTTP API: an evaluation's `EscapedComputedClass` and `ClassEligibility`. "
    "Source: `unblock` wakes it by these.",
    exemptions=(*_DOUBTS, CSI_ESCAPES),
    harmless=True,
    severity="minor",
)
def blocked(step: Step) -> Iterator[Verdict]:
    for job, said in _reports(step):
        if not (said.blocked and said.failures) or job.per_node:
            continue
        if said.blocked.escaped and any(it.mounts("csi") for it in job.groups):
            yield CSI_ESCAPES
        else:
            # Releases differ in whether volumes bear on a class.
            failed = {it.name for it in job.groups if it.name in said.failures and not it.volumes}
            wrong = _wrong_classes(step, job, said.blocked, failed)
            yield from (_why_other_verdicts(step, job) or it for it in wrong)


def _wrong_classes(step: Step, job: Job, said: Blocked, failed: Set[str]) -> Iterator[Breach]:
    subject = f"the blocked evaluation of {job.id}"
    constraints = (it for group in job.groups for it in constraints_of(job, group))
    escapes = any(_UNIQUE.match(side) for it in constraints for side in (it.attribute, it.value))
    if said.escaped != escapes:
        words = ("goes by node classes", "escapes node classes")
        yield Breach(f"{subject} {words[escapes]}", f"it {words[said.escaped]}")
    # Only a group that failed has been tried on every node.
    for node in () if said.escaped or escapes else _searched(step, job):
        suited = {it.name for it in job.groups if not unsuitable(job, it, node)}
        eligible = said.eligible.get(node.name)
        if (suited & failed and not eligible) or (not suited and eligible is not False):
            expected = f"{subject} has the class of {node.name} as {'' if suited else 'in'}eligible"
            yield Breach(
                expected, "it has no verdict" if eligible is None else "it has the opposite"
            )
