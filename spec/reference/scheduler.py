"""The loop: take an event in, then propose and commit until the cluster is at rest.

Jobs are evaluated one at a time, the highest priority first. So when room appears for only one of
two blocked jobs, the more important gets it, even with preemption off:

>>> from allocheck.spec.reference.examples import job, listing, node, play
>>> waiting = job("low", memory_mb=600), job("high", priority=51, memory_mb=600)
>>> print(listing(play(*waiting, node("n1"))))
high.app[0]@n1 run pending

A dry run is the first move without the second: it makes a plan, and reports what did not fit.
"""

from functools import reduce

from allocheck.spec.allocation.job_events import with_job
from allocheck.spec.allocation.status import status_of, waits
from allocheck.spec.model import Cluster, Incident, JobStatus, replace
from allocheck.spec.model import events as ev
from allocheck.spec.model.choices import Choose, canonical, seeded
from allocheck.spec.model.constants import MOST_EVALUATIONS_A_JOB
from allocheck.spec.preemption.elastic import accounts
from allocheck.spec.reference.commit import commit
from allocheck.spec.reference.intake import take_in
from allocheck.spec.reference.propose import propose
from allocheck.spec.reference.watchers import watched


def step(cluster: Cluster, event: ev.Event, choose: Choose | None = None) -> Cluster:
    """The cluster at rest after one event, which must not be a no-op."""
    cluster = take_in(cluster, event)
    choose = choose or (seeded(cluster.choice_seed) if cluster.choice_seed else canonical)
    if isinstance(event, ev.DryRun):
        plan = propose(with_job(cluster, event.change), ev.job_id_of(event.change), choose)
        return replace(cluster, forecast=frozenset(plan.unplaced))
    for _ in range(MOST_EVALUATIONS_A_JOB * (len(cluster.jobs) + 1)):
        cluster = watched(cluster)
        if not cluster.queue:
            return replace(cluster, accounts=accounts(cluster), statuses=_statuses(cluster))
        job_id, cluster = dequeue(cluster, choose)
        cluster = commit(cluster, propose(cluster, job_id, choose))
    return replace(cluster, incidents=(Incident("restless", "loop", "they keep coming"),))


def play(*events: ev.Event, start: Cluster | None = None) -> Cluster:
    """The cluster after these events, none of which may be a no-op."""
    return reduce(step, events, start or Cluster())


def _statuses(cluster: Cluster) -> dict[str, JobStatus]:
    return {key: status_of(cluster, it, waits(cluster, it)) for key, it in cluster.jobs.items()}


def dequeue(cluster: Cluster, choose: Choose) -> tuple[str, Cluster]:
    """Canonically the highest priority, then the oldest; but jobs may overtake each other."""
    jobs = cluster.jobs
    ranked = sorted(cluster.queue, key=lambda each: -jobs[each].priority if each in jobs else 0)
    job_id = choose("evaluation", ranked)
    return job_id, replace(cluster, queue=tuple(each for each in cluster.queue if each != job_id))
