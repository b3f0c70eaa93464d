"""Children: the jobs that periodic and parameterized jobs launch.

Such a **parent** is a batch or sysbatch job that runs nothing itself. Each launch copies it into a
child, which is an ordinary job from then on. Nomad names a child after the time; here the children
are numbered. The parent's status counts them:

>>> from allocheck.spec.reference.examples import ev, job, listing, node, play
>>> from allocheck.spec.model import Periodic
>>> nightly = job("etl", type="batch", periodic=Periodic(prohibit_overlap=True))
>>> cluster = play(node("n1"), nightly, ev.Launch("etl", on_schedule=True))
>>> print(listing(cluster), cluster.statuses["etl"].children)
etl/periodic-1.app[0]@n1 run pending {'running': 1}

With `prohibit_overlap`, a launch that is due is skipped while an earlier child is not dead. One
that an operator forces is not:

>>> [len(play(ev.Launch("etl", it), start=cluster).jobs) for it in (True, False)]
[2, 3]

Stopping or purging a parent leaves its children alone.
"""

from itertools import count

from allocheck.spec.allocation.status import is_dead
from allocheck.spec.model import Cluster, Effect, replace, with_version
from allocheck.spec.model import events as ev


def why_no_op(cluster: Cluster, event: ev.ChildEvent) -> str | None:
    job = cluster.jobs.get(event.job)
    kind = "parameterized" if isinstance(event, ev.Dispatch) else "periodic"
    is_able = job is not None and not job.stopped and getattr(job, kind) is not None
    return None if is_able else f"there is no running {kind} job {event.job}"


def effect(cluster: Cluster, event: ev.ChildEvent) -> Effect:
    if is_skipped(cluster, event):
        return Effect(cluster)
    child = replace(cluster.jobs[event.job], periodic=None, parameterized=None, parent=event.job)
    child = replace(child, id=child_id(cluster, event), created=cluster.commits)
    return Effect(with_version(cluster, child), evaluates={child.id})


def is_skipped(cluster: Cluster, event: ev.ChildEvent) -> bool:
    policy = cluster.jobs[event.job].periodic
    is_guarded = isinstance(event, ev.Launch) and event.on_schedule
    children = (it for it in cluster.jobs.values() if it.parent == event.job)
    return bool(is_guarded and policy and policy.prohibit_overlap) and not all(
        is_dead(cluster, it) for it in children
    )


def child_id(cluster: Cluster, event: ev.ChildEvent) -> str:
    """The lowest number of which no trace is left."""
    taken = cluster.jobs.keys() | {alloc.job.id for alloc in cluster.allocs.values()}
    word = "dispatch" if isinstance(event, ev.Dispatch) else "periodic"
    return next(it for number in count(1) if (it := f"{event.job}/{word}-{number}") not in taken)
