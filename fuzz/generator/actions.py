"""How often each kind of event is drawn, alone or into a burst."""

from collections.abc import Callable
from dataclasses import dataclass

from allocheck.fuzz.generator import events as moves
from allocheck.fuzz.generator.events import DrawEvent, assume, attempt
from allocheck.fuzz.generator.jobs import JobDraw
from allocheck.spec.model import Cluster
from allocheck.spec.model import events as ev
from allocheck.spec.reference.intake import taken
from allocheck.spec.rollouts.deployments import promotable
from allocheck.target import Feature

_BOOST = 4


def burst(draw: JobDraw, cluster: Cluster) -> ev.Event:
    """Each event is drawn on the cluster as the ones before it leave it, unscheduled."""
    able = (it for it in ACTIONS if it.in_bursts in draw.features)
    options = [(it.draw, it.weight) for it in able if draw.allows(it.needs)]
    start, events = cluster, list[ev.BurstEvent]()
    for _ in range(draw.pick((2, 3, 5, 8))):
        event = attempt(draw.source.weighted(options), draw, cluster)
        # Whether it overlaps would depend on how far the evaluations have got.
        if isinstance(event, ev.BurstEvent) and not getattr(event, "on_schedule", False):
            events.append(event)
            cluster = taken(start, cluster, event)
    assume(len(events) > 1)
    return ev.Together(tuple(events))


# Boosts. Some faults need a long chain of events, such as an update, health, and a promotion. Fixed
# weights would seldom finish one, so an action weighs more while it would take a chain further.


def _has_canaries_or_deadline(cluster: Cluster) -> bool:
    return any(
        promotable(cluster, it) or moves.due_soon(cluster, moves.deadlines([it]))
        for it in moves.active(cluster)
    )


def _awaits_health(cluster: Cluster) -> bool:
    replacements = (
        it for it in moves.live(cluster) if it.deployment and (it.canary or it.previous)
    )
    return any(it.healthy is None for it in replacements)


def _may_disconnect(cluster: Cluster) -> bool:
    tolerant = (it for it in moves.live(cluster) if it.ask.disconnect.lost_after_s)
    return any(it.superseded or (it.client == "running" and not it.was_unknown) for it in tolerant)


def _has_timer(cluster: Cluster) -> bool:
    timers = [alloc.follow_up_at_s for alloc in cluster.allocs.values()]
    timers += moves.deadlines(it for it in cluster.deployments.values() if it.status == "paused")
    return bool(moves.due_soon(cluster, timers))


@dataclass(frozen=True)
class Action:
    """One thing that a scenario can do at a turn."""

    draw: DrawEvent
    weight: int
    needs: Feature | None = None
    in_bursts: Feature | None = None  # the feature under which it is drawn into bursts
    boost_if: Callable[[Cluster], bool] | None = None

    def weight_on(self, cluster: Cluster) -> int:
        return self.weight * (_BOOST if self.boost_if and self.boost_if(cluster) else 1)


# A seed's scenarios depend on the order of these rows. Each function is also a rule of the
# Hypothesis machine, so its name is public: users paste it into their tests.
ACTIONS = (
    Action(moves.run_job, 8, in_bursts="bursts"),
    Action(moves.confirm_stop, 8, in_bursts="bursts"),
    Action(moves.add_node, 1, in_bursts="bursts"),
    Action(moves.report_running, 1, in_bursts="wide-bursts"),
    Action(moves.report_complete, 3, in_bursts="bursts"),
    Action(moves.report_failed, 9, "failures", in_bursts="bursts"),
    Action(moves.scale, 7, "scaling", in_bursts="bursts"),
    Action(moves.update, 12, "updates", in_bursts="bursts"),
    Action(moves.stop_job, 3, "stopping", in_bursts="bursts"),
    Action(moves.evaluate, 3, "evaluate", in_bursts="bursts"),
    Action(moves.dry_run, 3, "dry-run"),
    Action(moves.node_status, 5, "node-down", in_bursts="bursts"),
    Action(moves.eligibility, 5, "eligibility", in_bursts="bursts"),
    Action(moves.set_meta, 3, "meta-changes", in_bursts="bursts"),
    Action(moves.update_node, 3, "node-changes", in_bursts="wide-bursts"),
    Action(moves.set_preemption, 1, "preemption"),
    Action(moves.configure, 1, "algorithms"),
    Action(moves.wait, 5, "clock"),
    Action(moves.wait_seconds, 6, "timers", boost_if=_has_timer),
    Action(moves.report_health, 7, "deployments", "wide-bursts", boost_if=_awaits_health),
    Action(moves.steer_deployment, 4, "deployments", boost_if=_has_canaries_or_deadline),
    Action(moves.release, 6, "deployments", in_bursts="wide-bursts"),
    Action(moves.drain, 7, "drains", in_bursts="wide-bursts"),
    Action(moves.report_health, 4, "drains", in_bursts="wide-bursts"),
    Action(moves.stop_alloc, 4, "alloc-stop", in_bursts="wide-bursts"),
    Action(moves.report_running, 10, "disconnects", in_bursts="wide-bursts"),
    Action(moves.node_status, 5, "disconnects", boost_if=_may_disconnect),
    Action(burst, 4, "bursts"),
    Action(moves.add_workload, 6, "elastic"),
    Action(moves.request, 9, "elastic"),
    Action(moves.start_migration, 2, "elastic"),
    Action(moves.remove_workload, 2, "elastic"),
    Action(moves.enforced, 3, "enforced-writes", in_bursts="bursts"),
    Action(moves.rival_writes, 3, "enforced-writes"),
    Action(moves.go_back, 7, "reverts", in_bursts="bursts"),
    Action(moves.launch, 8, "periodic", in_bursts="bursts"),
    Action(moves.launch, 8, "parameterized", in_bursts="bursts"),
    Action(moves.garbage_collect, 8, "gc"),
    Action(moves.restart_server, 3, "restart"),
    Action(moves.register_volume, 5, "csi", in_bursts="bursts"),
    Action(moves.change_plugin, 2, "csi", in_bursts="bursts"),
    Action(moves.report_running, 10, "csi", in_bursts="wide-bursts"),
)
