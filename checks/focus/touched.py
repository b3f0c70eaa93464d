"""Which jobs and nodes a step changed, and which others it gives cause to look at again."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from allocheck.checks.rules.step import Step
from allocheck.spec.model import Alloc, Cluster
from allocheck.spec.model import events as ev
from allocheck.spec.model.records import changed_keys


@dataclass
class Touched:
    jobs: set[str] = field(default_factory=set)
    nodes: set[str] = field(default_factory=set)  # on which anything changed
    described: set[str] = field(default_factory=set)  # those whose own record did
    placing: set[str] = field(default_factory=set)  # the jobs that have a new allocation
    has_more_room: bool = False  # may have: anything but a placement can make some


def touched_by(step: Step) -> Touched:
    """All that the target changed, and all that the events should have."""
    found = Touched(set(step.triggered), set(step.freed), has_more_room=bool(step.freed))
    for old, new in [(step.before, step.after), *((it.before, it.after) for it in step.accepted)]:
        _add_changes(found, old, new)
    for event in step.events:
        subject = event.change if isinstance(event, ev.DryRun) else event
        if isinstance(subject, ev.JobChange):
            found.jobs.add(ev.job_id_of(subject))
        elif isinstance(job_id := getattr(subject, "job", None), str):
            found.jobs.add(job_id)
        if isinstance(name := getattr(subject, "node", None), str):
            found.nodes.add(name)
    found.jobs.update(step.after.refusals, step.after.metrics)
    return found


def _add_changes(found: Touched, old: Cluster, new: Cluster) -> None:
    described = changed_keys(old.nodes, new.nodes)
    described += (key.rpartition("/")[0] for key in changed_keys(old.accounts, new.accounts))
    found.described.update(described)
    found.nodes.update(described)
    found.has_more_room |= bool(described) or old.csi_volumes != new.csi_volumes
    found.jobs |= old.blocked ^ new.blocked
    for part in ("jobs", "statuses", "stable", "history"):
        found.jobs.update(changed_keys(getattr(old, part), getattr(new, part)))
    for key in changed_keys(old.deployments, new.deployments):
        found.jobs.update(it.deployments[key].job for it in (old, new) if key in it.deployments)
    for key in changed_keys(old.allocs, new.allocs):
        was, now = old.allocs.get(key), new.allocs.get(key)
        for alloc in filter(None, (was, now)):
            found.jobs.add(alloc.job.id)
            found.nodes.add(alloc.node)
        if now and not (was and was.placed_in == now.placed_in):
            found.placing.add(now.job.id)
        found.has_more_room |= was is not None and _hold(was) != (now and _hold(now))


def _hold(alloc: Alloc) -> object:
    return alloc.holds, alloc.live, alloc.node, alloc.grant, alloc.job


def jobs_in_question(step: Step, touched: Touched) -> set[str]:
    """The touched jobs, and those on which the change may bear though it left them as they were."""
    before, after, jobs = step.before, step.after, set(touched.jobs)
    has_time_passed = before.now_s != after.now_s or before.now_s != step.sent.now_s
    if touched.has_more_room or has_time_passed:
        jobs |= after.blocked
    if has_time_passed:
        jobs.update(_with_deadlines(after))
    if touched.described:
        jobs.update(it.job.id for it in after.allocs.values() if it.node in touched.described)
    if after.csi_volumes:  # whose claims join jobs on any nodes
        jobs.update(it.job.id for it in after.allocs.values() if it.ask.mounts("csi"))
    return jobs


def _with_deadlines(cluster: Cluster) -> Iterator[str]:
    yield from (it.job for it in cluster.deployments.values() if it.active)
    for alloc in cluster.allocs.values():
        is_waiting = alloc.desired == "run" and alloc.client not in ("pending", "running")
        is_silent = alloc.holds and cluster.nodes[alloc.node].status != "ready"
        if is_waiting or is_silent or alloc.follow_up_at_s is not None:
            yield alloc.job.id


def with_families(step: Step, jobs: set[str]) -> set[str]:
    """A parent's status counts its children, so they are in a part together."""
    sides = step.before.jobs, step.after.jobs
    known = [side[key] for side in sides for key in jobs if key in side]
    if parents := {it.parent or it.id for it in known if it.parent or it.is_parent}:
        return jobs.union(
            parents, (k for s in sides for k, it in s.items() if it.parent in parents)
        )
    return jobs
