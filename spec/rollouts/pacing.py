"""Pacing: which of the placements that the reconciler wants may be made now.

A group with **canaries** tries a new version beside the old. That many extra allocations are
placed, under names that they share with those they will replace, and nothing old is stopped until
they are **promoted**. Then each canary's namesake is surplus, and the rest roll as usual. (A system
job has one allocation a node, so there a canary takes the old one's place at once.)

>>> from allocheck.spec.reference.examples import ev, job, node, play
>>> from allocheck.spec.model import Update
>>> def state(cluster):
...     allocs = cluster.allocs.values()
...     return [(it.index, it.ask.tasks[0].config) for it in allocs if it.live]
>>> web = job("web", count=3, config="v1", update=Update(max_parallel=1, canary=1))
>>> healthy = ev.ReportHealth(("web.app[0]", "web.app[1]", "web.app[2]"))
>>> cluster = play(node("n1"), web, healthy, ev.UpdateTask("web", "app", config="v2"))
>>> state(cluster)
[(0, 'v1'), (1, 'v1'), (2, 'v1'), (0, 'v2')]
>>> state(play(healthy, ev.Promote("web"), start=cluster))
[(2, 'v1'), (0, 'v2'), (1, 'v2')]

While canaries await promotion, or the deployment is paused or failed, nothing is replaced for being
outdated and the group does not grow. What is lost, migrates or is due to be rescheduled is still
replaced: while canaries wait, by the version that it ran. But a deployment's own member is
rescheduled only if it was found unhealthy, and never once the deployment has failed. One that fails
after a healthy verdict waits until the deployment has succeeded.
"""

from collections.abc import Sequence

from allocheck.spec.allocation.slots import Slot, fills_slot
from allocheck.spec.model import Alloc, Cluster, Group, Job, replace
from allocheck.spec.rollouts.limits import budget, canaries_wanted, deploys


def paced(
    cluster: Cluster,
    job: Job,
    group: Group,
    allocs: Sequence[Alloc],
    replacing: list[Slot],
    new: list[Slot],
) -> tuple[list[Slot], list[Slot]]:
    """Of the destructive updates (`replacing`) and the other placements (`new`) that the reconciler
    wants, those to make now, with any canaries added. `allocs` are the group's, less those that
    this plan stops.
    """
    deployment = cluster.deployment_of(job.id)
    rollout = deployment.groups.get(group.name) if deployment else None
    halted, rolling = deployment and deployment.status != "running", deploys(cluster, job, group)
    wanted = canaries_wanted(job, group, len(replacing), rollout) if rolling else 0
    canarying = wanted > 0 and not (rollout and rollout.promoted)
    canaries = [it for it in allocs if it.canary and it.job.version == job.version]
    canaries = [it for it in canaries if (it.live if job.per_node else fills_slot(it, job))]
    short = 0 if halted else max(0, wanted - len(canaries))

    if job.per_node:  # a system canary takes its predecessor's place, and no node waits for it
        if canarying:
            return [replace(slot, canary=True) for slot in replacing[:short]], new
        allowed = budget(group, deployment, allocs) if rolling else len(replacing)
        return replacing[: 0 if halted else allowed], new
    if not halted and not canarying:
        allowed = budget(group, deployment, allocs) - len(new) if rolling else len(replacing)
        return replacing[: max(0, allowed)], new

    # Nothing is updated or added, but what fails or leaves is replaced, by its own version.
    new = [
        replace(slot, group=slot.previous.ask, older=slot.previous.job)
        if canarying and slot.previous.job.version != job.version
        else slot
        for slot in new
        if slot.previous
    ]
    if canarying:
        names = dict.fromkeys([*(slot.index for slot in replacing), *range(wanted + len(canaries))])
        free = [index for index in names if all(index != each.index for each in canaries)]
        new += [Slot(group, index, canary=True) for index in free[:short]]
    return [], new
