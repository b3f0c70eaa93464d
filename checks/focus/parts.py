"""Cutting a step down to its part."""

from collections.abc import Collection, Mapping, Set
from operator import attrgetter
from typing import TypeVar

from allocheck.checks.focus.stand_ins import StandIns
from allocheck.checks.focus.touched import Touched, jobs_in_question, touched_by, with_families
from allocheck.checks.rules.allocs import grouped
from allocheck.checks.rules.step import Step
from allocheck.spec.intake import why_no_op
from allocheck.spec.model import Alloc, Cluster, replace
from allocheck.spec.model import events as ev
from allocheck.spec.model.records import changed_keys

LEAST_RECORDS = 64  # nodes and allocations: of fewer, the whole is judged sooner than a part is cut
# After a change of one of these, any verdict may be another.
_SETTINGS = attrgetter("preemption", "algorithm", "oversubscription", "node_limit", "release")
_Record = TypeVar("_Record")


class Focus:
    """Follows one run. It must be shown every step, as that finally turned out."""

    def __init__(self, least_records: int = LEAST_RECORDS) -> None:
        self._least_records = least_records
        self._stand_ins = StandIns()
        self._draining: set[str] = set()
        self._indexed = Cluster()
        # What a step is excused for may be a breach in the next, so its jobs get a second look.
        self._last: set[str] | None = None

    def part_of(self, step: Step) -> Step | None:
        """None if the step must be judged whole."""
        before, after = step.before, step.after
        if len(after.nodes) + len(after.allocs) < self._least_records:
            self._last = None
            return None
        touched = touched_by(step)
        self._index(step, touched)
        if _concerns_everything(step):
            self._last = None
            return None
        last, self._last = self._last, jobs_in_question(step, touched)
        if last is None:
            return None
        draining = self._draining | {it for it in touched.described if _is_drained(before, it)}
        moving = {it.job.id for it in _on(after, draining)}
        jobs = with_families(step, self._last | last | moving)
        own = [it for it in after.allocs.values() if it.job.id in jobs]
        nodes = touched.nodes | draining | {it.node for it in own}
        nodes |= self._candidates(step, touched, jobs, own, nodes)
        old, new = _cut(before, jobs, nodes), _cut(after, jobs, nodes)
        neighbours = frozenset(it.job.id for it in new.allocs.values()) - jobs
        part = Step(old, step.event, new, None, step.features, neighbours)
        return None if why_no_op(old, step.event) else part

    def _index(self, step: Step, touched: Touched) -> None:
        after, known = step.after, self._indexed
        stale = touched.nodes if known is step.before else {*known.nodes, *after.nodes}
        held = grouped(_on(after, stale), attrgetter("node"))
        for name in stale:
            (self._draining.add if _is_drained(after, name) else self._draining.discard)(name)
            if name in after.nodes:
                self._stand_ins.update(after.nodes[name], held.get(name, []))
            else:
                self._stand_ins.remove(name)
        self._indexed = after

    def _candidates(
        self, step: Step, touched: Touched, job_ids: Set[str], own: list[Alloc], besides: Set[str]
    ) -> set[str]:
        """The further nodes by which the jobs' placements and refusals are to be judged."""
        after = step.after
        jobs = [after.jobs[it] for it in job_ids if it in after.jobs]
        refused = [it for it in jobs if it.id in after.blocked or it.id in after.refusals]
        seeking = refused + [it for it in jobs if it.id in touched.placing]
        versions = [*seeking, *{id(it.job): it.job for it in own if seeking}.values()]
        if (
            step.is_burst
            or isinstance(step.event, ev.DryRun | ev.RegisterVolume)
            or after.metrics  # which count the nodes
            or (seeking and after.choice_seed)
            or any(it.per_node for it in jobs)
            # Victims are told apart by more than their grants, and so are nodes by their names.
            or any(it.type in after.preemption for it in refused)
            or any(it.victims for it in own if it.id not in step.before.allocs)
            or any("node.unique." in repr(it) for it in versions)
        ):
            return set(after.nodes)
        if not seeking:
            return set()
        # All that were placed are on nodes of the part already, so one more shows any better place.
        groups = [] if refused else [group for it in versions for group in it.groups]
        return set(self._stand_ins.pick(2, besides, groups))


def _concerns_everything(step: Step) -> bool:
    return (
        _SETTINGS(step.before) != _SETTINGS(step.after)
        or ev.GarbageCollect() in step.events
        or bool(step.after.incidents)
    )


def _is_drained(cluster: Cluster, name: str) -> bool:
    return name in cluster.nodes and cluster.nodes[name].drain is not None


def _on(cluster: Cluster, nodes: Set[str]) -> list[Alloc]:
    return [it for it in cluster.allocs.values() if it.node in nodes] if nodes else []


def _cut(cluster: Cluster, jobs: Set[str], nodes: Set[str]) -> Cluster:
    accounts = cluster.accounts.items()
    return replace(
        cluster,
        nodes=_only(cluster.nodes, nodes),
        allocs={it.id: it for it in _on(cluster, nodes)},
        accounts={key: it for key, it in accounts if key.rpartition("/")[0] in nodes},
        jobs=_only(cluster.jobs, jobs),
        blocked=cluster.blocked & jobs,
        deployments={key: it for key, it in cluster.deployments.items() if it.job in jobs},
        statuses=_only(cluster.statuses, jobs),
        stable=_only(cluster.stable, jobs),
        history=_only(cluster.history, jobs),
    )


def _only(records: Mapping[str, _Record], keys: Collection[str]) -> dict[str, _Record]:
    """Only allocations and deployments have an order that means anything."""
    return {key: records[key] for key in sorted(keys) if key in records}


def by_node(step: Step) -> Step | None:
    """For a rule that looks at one node at a time, a part of any cluster is worth cutting: just the
    nodes on which something changed. None if there are none."""
    before, after = step.before, step.after
    touched = {alloc.node for alloc in step.placed} | {new.node for _, new in step.changed}
    touched.update(after.nodes.keys() & changed_keys(before.nodes, after.nodes))
    if len(touched) in (0, len(after.nodes)):
        return step if touched else None
    allocs = {it.id: it for it in _on(after, touched)}
    narrow = replace(after, nodes=_only(after.nodes, touched), allocs=allocs)
    return Step(before, step.event, narrow, None, step.features)
