"""The audit: the rules that need no history, applied to a cluster as it stands.

Without the history, some breaches may be legal. Such a remark carries an excuse, and is shown as a
note rather than a finding.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from allocheck.checks.rules import capacity, cores, count, devices, ports, progress, system
from allocheck.checks.rules.base import Breach, Rule
from allocheck.checks.rules.candidates import Candidate
from allocheck.checks.rules.constraints import too_many
from allocheck.checks.rules.missing import is_update, missing
from allocheck.checks.rules.owed import owed
from allocheck.checks.rules.step import Step
from allocheck.checks.violations import Violation
from allocheck.nomad.inputs.capture import UNREAD_HOLDER, Capture
from allocheck.nomad.inputs.jobs import LAUNCHES
from allocheck.operators.occupancy import Occupancy
from allocheck.spec.allocation.devices import order_matters
from allocheck.spec.allocation.distinct import limits
from allocheck.spec.allocation.feasibility import unsuitable
from allocheck.spec.allocation.slots import Slot
from allocheck.spec.model import Alloc, Cluster, Job, replace
from allocheck.spec.model.events import Evaluate, Wait
from allocheck.spec.rollouts.deployments import members

_NODE_CHANGED = "the node has changed since the placement, which evicts nothing"
_NOT_MODELLED = "not modelled: "
_BUSY = "the job was being scheduled"
_EXCLUSIVE = (ports.exclusive, cores.exclusive, devices.exclusive)
_OF_A_NODE = (ports.node_record, *_EXCLUSIVE, capacity.fits, system.once_a_node)
_OF_AN_ALLOCATION = (ports.as_asked, cores.as_asked, devices.as_asked)
_OF_A_JOB = (count.at_most, progress.lost)


@dataclass(frozen=True)
class Remark:
    violation: Violation
    allocs: tuple[Alloc, ...]
    excuse: str = ""  # why it may be legal; without one it is a finding

    @property
    def id(self) -> str:
        """A cluster as it stands has no scenario to experiment with, and so no trigger."""
        return self.violation.symptom


def audit(capture: Capture) -> list[Remark]:
    """In an order that does not depend on that of the capture's records."""
    cluster = capture.cluster
    allocs = dict(sorted(cluster.allocs.items(), key=lambda it: (it[1].placed_in, it[0])))
    nodes = dict(sorted(cluster.nodes.items()))
    auditor = _Auditor(replace(capture, cluster=replace(cluster, nodes=nodes, allocs=allocs)))
    remarks = [*auditor.of_nodes(), *auditor.of_jobs()]
    return sorted(remarks, key=lambda it: (it.id, it.violation.expected, it.violation.observed))


def doubts_in(capture: Capture, notes: Iterable[Remark]) -> list[str]:
    """What is not modelled, and may hide a finding."""
    excuses = {it.excuse for it in notes if it.excuse.startswith(_NOT_MODELLED)}
    doubts = sorted(it.removeprefix(_NOT_MODELLED) for it in excuses)
    return doubts + [UNREAD_HOLDER] * bool(capture.unread_holders)


class _Auditor:
    def __init__(self, capture: Capture) -> None:
        self._capture, self._cluster = capture, capture.cluster
        self._occupancy = Occupancy(capture.cluster)

    def _part(self, allocs: Iterable[Alloc], **changes: Any) -> Step:
        """The rules go through all that they are given, so they are given a little at a time."""
        part = replace(self._cluster, allocs={it.id: it for it in allocs}, **changes)
        return Step(part, Wait(0), part)

    def of_nodes(self) -> Iterator[Remark]:
        for name, node in self._cluster.nodes.items():
            live = [alloc for alloc in self._occupancy.holders[name] if alloc.live]
            step = self._part(live, nodes={name: node})
            for rule in _OF_A_NODE:
                yield from _judged(rule, step)
            for remark in (it for rule in _OF_AN_ALLOCATION for it in _judged(rule, step)):
                yield replace(remark, excuse=self._doubt_about(remark.allocs))

    def _doubt_about(self, allocs: Iterable[Alloc]) -> str:
        for alloc in allocs:
            if gaps := self._capture.not_modelled.get(alloc.job.id):
                return _NOT_MODELLED + ", ".join(gaps)
            if self._has_changed_under(alloc):
                return _NODE_CHANGED
        return ""

    def _has_changed_under(self, alloc: Alloc) -> bool:
        return self._capture.changed_in.get(alloc.node, alloc.placed_in) >= alloc.placed_in

    def of_jobs(self) -> Iterator[Remark]:
        deployments: dict[str, dict[str, object]] = {}
        for key, deployment in self._cluster.deployments.items():
            deployments.setdefault(deployment.job, {})[key] = deployment
        for job_id, allocs in self._occupancy.by_job.items():
            step = self._part(allocs, deployments=deployments.get(job_id, {}))
            excuse = _BUSY * (job_id in self._capture.busy)
            for remark in (it for rule in _OF_A_JOB for it in _judged(rule, step)):
                yield replace(remark, excuse=excuse)
            live = [alloc for alloc in allocs if alloc.live]
            yield from self._misplaced(live)
            yield from self._over_limit(live)
            job = self._cluster.jobs.get(job_id)
            if job and LAUNCHES not in self._capture.not_modelled.get(job_id, ()):
                yield from self._missing(step.after, job)
        for job_id, reason in self._capture.failed.items():
            rule = "plan-attempts" if "maximum attempts" in reason else "no-panic"
            breach = Breach(f"the last evaluation of {job_id} completes", f"it failed: {reason}")
            excuse = _BUSY * (job_id in self._capture.busy)
            yield _remark(f"evaluation.{rule}", breach, [], excuse)

    def _misplaced(self, live: list[Alloc]) -> Iterator[Remark]:
        for alloc in live:
            if found := unsuitable(alloc.job, alloc.ask, self._cluster.nodes[alloc.node]):
                expected = f"{alloc.name} may not run on {alloc.node}: {found[1]}"
                breach, excuse = Breach(expected, "it runs there"), self._doubt_about([alloc])
                yield _remark("constraints.suitable-node", breach, [alloc], excuse)

    def _over_limit(self, live: list[Alloc]) -> Iterator[Remark]:
        versions = {(it.job.version, it.group): it for it in live}
        own = {key: set(limits(it.job, it.ask)) for key, it in versions.items()}
        for limit in sorted(set().union(*own.values()), key=repr):
            bound = (it for it in live if limit in own[it.job.version, it.group])
            for value, sharers in self._occupancy.sharing(limit, bound).items():
                if value is None or len(sharers) <= limit.most:
                    continue
                # However a node changes, those on it share a value.
                sure = [it for it in sharers if not it.was_unknown]
                nodes = [it.node for it in sure]
                steady = sum(not self._has_changed_under(it) for it in sure)
                certain = max(steady, *map(nodes.count, set(nodes)), 0) > limit.most
                breach = too_many(limit, value, sharers)
                rule = f"constraints.{limit.operator.replace('_', '-')}"
                yield _remark(rule, breach, sharers, "" if certain else _NODE_CHANGED)

    def _missing(self, part: Cluster, job: Job) -> Iterator[Remark]:
        """`part` has the job's own allocations. Of a group's missing ones, one stands for all."""
        slots = [it for it in missing(part, job.id) if self._is_promised(job, it)]
        event = Evaluate(job.id) if job.id in self._capture.caught_up else Wait(0)
        due = owed(Step(part, event, part), job.id) if slots else []
        by_group: dict[tuple[str, str | None], Slot] = {}
        for slot in sorted(slots, key=lambda it: it not in due):
            by_group.setdefault((slot.group.name, slot.node), slot)
        for slot in by_group.values():
            if candidate := self._candidate(job, slot):
                excuse = self._why_it_may_wait(part, candidate, is_due=slot in due)
                yield _remark(*self._lack(candidate), [], excuse)

    def _is_promised(self, job: Job, slot: Slot) -> bool:
        """No change of a node evaluates a sysbatch job. And while there are canaries, which older
        version stands in is the scheduler's choice."""
        changed_in = self._capture.changed_in.get(slot.node or "", job.version)
        return slot.older is None and (job.type != "sysbatch" or changed_in < job.version)

    def _candidate(self, job: Job, slot: Slot) -> Candidate | None:
        nodes = [self._cluster.nodes[slot.node]] if slot.node else self._cluster.nodes.values()
        with_room = self._occupancy.with_room(job, slot.group, slot.index, nodes)
        node = next((it for it in with_room if not order_matters(it, slot.group)), None)
        return Candidate(job, slot, node, self._occupancy.holders[node.name]) if node else None

    def _lack(self, candidate: Candidate) -> tuple[str, Breach]:
        job = candidate.job
        blocked = job.id in self._cluster.blocked
        said = f"{job.id} is blocked" if blocked else "it is missing, and the job is not blocked"
        rule = "progress.placed" if blocked else "progress.wakes"
        return "system.every-node" if job.per_node else rule, Breach(candidate.placement, said)

    def _why_it_may_wait(self, part: Cluster, candidate: Candidate, *, is_due: bool) -> str:
        capture, job, slot = self._capture, candidate.job, candidate.slot
        if gaps := capture.not_modelled.get(job.id):
            return _NOT_MODELLED + ", ".join(gaps)
        if job.id in capture.group_mbits or candidate.node.name in capture.max_allocs:
            return _NOT_MODELLED + "bandwidth, and node_max_allocs"
        if job.id in capture.busy:
            return _BUSY
        if not is_due:
            return "what ends by itself is replaced only at the job's next evaluation"
        if job.id in self._cluster.blocked:
            return ""
        # What was collected may have been a failure that keeps its place, or finished work.
        if job.id in capture.pruned and not (slot.previous and slot.previous.desired == "run"):
            return "some of the job's history has been collected as garbage"
        deployment = part.deployment_of(job.id)
        own = members(part, deployment, slot.group.name) if deployment else []
        if is_update(slot) and any(it.live and it.healthy is None for it in own):
            return "its deployment goes on at the next report of health"
        has_ended = any(not it.live for it in part.allocs.values())
        if job.per_node and has_ended and any(limits(job, slot.group)):
            return "a value of a distinct property that comes free wakes no system job"
        return ""


def _judged(rule: Rule, step: Step) -> Iterator[Remark]:
    for breach in (it for it in rule.check(step) if isinstance(it, Breach)):
        text = f"{breach.expected} {breach.observed}"
        allocs = step.after.allocs.values()
        named = [it for it in allocs if it.live and (it.address in text or f"{it.name} " in text)]
        yield _remark(rule.id, breach, named)


def _remark(rule: str, breach: Breach, allocs: Iterable[Alloc], excuse: str = "") -> Remark:
    violation = Violation(rule, breach.expected, breach.observed, 0)
    return Remark(violation, tuple(allocs), excuse)
