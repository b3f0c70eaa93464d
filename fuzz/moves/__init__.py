"""Moves: for each kind of event, how to draw one whose subject exists on a cluster."""

from collections.abc import Callable
from dataclasses import dataclass

from allocheck.fuzz.moves import allocs, jobs, nodes, workloads
from allocheck.fuzz.parts import HOUR_S, SHORT_S, Parts
from allocheck.spec.intake import recorded, why_no_op
from allocheck.spec.model import Algorithm, Cluster
from allocheck.spec.model import events as ev
from allocheck.spec.model.constants import TIMER_LATE_S
from allocheck.spec.rollouts.deployments import promotable
from allocheck.target import Feature

_TIMELY = 4
# A wait ends this long after a timer, so that the rules demand what follows it. The extra second
# is for a real server, whose clock is read in whole seconds.
_PAST_S = TIMER_LATE_S + 1


def set_preemption(parts: Parts, cluster: Cluster) -> ev.Event | None:
    types = tuple(kind for kind in parts.job_types if not parts.source.one_in(3))
    return ev.SetPreemption(types) if frozenset(types) != cluster.preemption else None


def wait(parts: Parts, cluster: Cluster) -> ev.Event | None:
    seconds = parts.source.pick((HOUR_S, 600, 2 * HOUR_S, 4 * HOUR_S, 9 * HOUR_S))
    return ev.Wait(seconds + _PAST_S)


def wait_seconds(parts: Parts, cluster: Cluster) -> ev.Event | None:
    """Until the next short timer must have rung. With none, a server's time would be wasted."""
    times = [alloc.follow_up_at_s for alloc in cluster.allocs.values()]
    times += [node.drain.deadline_at_s for node in cluster.nodes.values() if node.drain]
    active = (each for each in cluster.deployments.values() if each.active)
    times += [rollout.deadline_at_s for each in active for rollout in each.groups.values()]
    ahead = [it - cluster.now_s for it in times if it and 0 < it - cluster.now_s <= 2 * SHORT_S]
    return ev.Wait(min(ahead) + _PAST_S) if ahead else None


def configure(parts: Parts, cluster: Cluster) -> ev.Event | None:
    algorithm: Algorithm = "spread" if parts.maybe("algorithms", 2) else "binpack"
    event = ev.Configure(algorithm, parts.maybe("memory-max", 2))
    return event if event != ev.Configure(cluster.algorithm, cluster.oversubscription) else None


def burst(parts: Parts, cluster: Cluster) -> ev.Event | None:
    """Each event is drawn on the cluster as the ones before it leave it, unscheduled."""
    moves = [
        (it, it.weight) for it in MOVES if it.in_bursts and it.needs in (None, *parts.features)
    ]
    events: list[ev.BurstEvent] = []
    for _ in range(parts.source.pick((2, 3, 5, 8))):
        event = parts.source.weighted(moves).draw(parts, cluster)
        if isinstance(event, ev.BurstEvent) and not why_no_op(cluster, event):
            events.append(event)
            cluster = recorded(cluster, event)
    return ev.Together(tuple(events)) if len(events) > 1 else None


@dataclass(frozen=True)
class Move:
    """One kind of event. `draw` gives None where the cluster has no subject for it."""

    draw: Callable[[Parts, Cluster], ev.Event | None]
    weight: int
    needs: Feature | None = None
    in_bursts: bool = False  # whether it can be part of a burst
    # Whether it would take something further that is under way. Long stories need that.
    is_timely: Callable[[Cluster], bool] = lambda cluster: False

    def weight_on(self, cluster: Cluster) -> int:
        return self.weight * (_TIMELY if self.is_timely(cluster) else 1)


def _has_canaries_or_deadline(cluster: Cluster) -> bool:
    active = (each for each in cluster.deployments.values() if each.active)
    return any(
        promotable(cluster, it) or _is_soon(cluster, *(r.deadline_at_s for r in it.groups.values()))
        for it in active
    )


def _awaits_health(cluster: Cluster) -> bool:
    return any(
        it.live and it.healthy is None and (it.canary or it.previous) and it.deployment
        for it in cluster.allocs.values()
    )


def _may_disconnect(cluster: Cluster) -> bool:
    return any(
        it.live
        and it.ask.disconnect.lost_after_s
        and (it.superseded or (it.client == "running" and not it.was_unknown))
        for it in cluster.allocs.values()
    )


def _has_timer(cluster: Cluster) -> bool:
    paused = (each for each in cluster.deployments.values() if each.status == "paused")
    deadlines = (rollout.deadline_at_s for each in paused for rollout in each.groups.values())
    return _is_soon(cluster, *deadlines, *(it.follow_up_at_s for it in cluster.allocs.values()))


def _is_soon(cluster: Cluster, *times: int | None) -> bool:
    return any(it and 0 < it - cluster.now_s <= 2 * SHORT_S for it in times)


MOVES = (
    Move(jobs.run_job, 8, in_bursts=True),
    Move(allocs.confirm_stop, 8, in_bursts=True),
    Move(nodes.add_node, 1, in_bursts=True),
    Move(allocs.report_running, 1),
    Move(allocs.report_complete, 3, in_bursts=True),
    Move(allocs.report_failed, 9, "failures", in_bursts=True),
    Move(jobs.scale, 7, "scaling", in_bursts=True),
    Move(jobs.update, 12, "updates", in_bursts=True),
    Move(jobs.stop_job, 3, "stopping", in_bursts=True),
    Move(jobs.evaluate, 3, "evaluate", in_bursts=True),
    Move(jobs.dry_run, 3, "dry-run"),
    Move(nodes.node_status, 5, "node-down", in_bursts=True),
    Move(nodes.eligibility, 5, "eligibility", in_bursts=True),
    Move(nodes.set_meta, 3, "meta-changes", in_bursts=True),
    Move(nodes.update_node, 3, "node-changes"),
    Move(set_preemption, 1, "preemption"),
    Move(configure, 1, "algorithms"),
    Move(wait, 5, "clock"),
    Move(wait_seconds, 6, "timers", is_timely=_has_timer),
    Move(allocs.report_health, 7, "deployments", is_timely=_awaits_health),
    Move(jobs.steer_deployment, 4, "deployments", is_timely=_has_canaries_or_deadline),
    Move(jobs.release, 6, "deployments"),
    Move(nodes.drain, 7, "drains"),
    Move(allocs.report_health, 4, "drains"),
    Move(allocs.stop_alloc, 4, "alloc-stop"),
    Move(allocs.report_running, 10, "disconnects"),
    Move(nodes.node_status, 5, "disconnects", is_timely=_may_disconnect),
    Move(burst, 4, "bursts"),
    Move(workloads.add_workload, 6, "elastic"),
    Move(workloads.request, 9, "elastic"),
    Move(workloads.start_migration, 2, "elastic"),
    Move(workloads.remove_workload, 2, "elastic"),
)
