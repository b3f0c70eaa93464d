"""Faults of deployments, drains, disconnects, devices, scope, scoring and status."""

from allocheck.checks.planted.base import fault
from allocheck.impl import drainer, intake, predicates, ranking, reconciler, reconnects, selection
from allocheck.impl.alloc_table import AllocTable, Rows
from allocheck.impl.deployment_watcher import Watcher, is_late, promotes_itself
from allocheck.impl.evaluation import Evaluation, take_grant
from allocheck.impl.node_state import Instances, NodeState, free_instances
from allocheck.impl.pacing import Pace
from allocheck.impl.preferences import Preferences, even_spread
from allocheck.impl.state import State
from allocheck.impl.task_group import TaskGroup
from allocheck.spec import model
from allocheck.spec.model import Alloc, Device, DeviceAsk, Grant, Group, Job, JobSpec, Node, replace
from allocheck.spec.model import events as ev
from allocheck.spec.model.choices import Choose


@fault("progress.wakes", intake.ring_timers)
def timers_ring_late(state: State, now_s: int) -> set[str]:
    """Timers are looked at only 5 s after they are due."""
    return intake.ring_timers(state, now_s - 5)


@fault("intake.job", intake.submitted)
def resubmit_keeps_priority(old: Job | None, change: ev.JobChange) -> JobSpec:
    """A job that is submitted again keeps its first priority."""
    spec = intake.submitted(old, change)
    return replace(spec, priority=(old or spec).priority)


@fault("disruption.max-parallel", Pace.unproven)
def budget_ignores_health(pace: Pace) -> Rows:
    """A rolling update does not wait for health."""
    return 0


@fault("deployment.fails-for-cause", is_late)
def deadline_runs_while_paused(status: str, rollout: model.Rollout, now_s: int) -> bool:
    """A paused deployment fails at its deadline."""
    return is_late("running", rollout, now_s)


@fault("deployment.reverts", Watcher.revert)
def revert_forgotten(watcher: Watcher) -> None:
    """auto_revert is read, but nothing is brought back."""


@fault("deployment.earned", promotes_itself)
def promotes_unasked(policy: model.Update, rollout: model.Rollout, healthy: int) -> bool:
    """Healthy canaries are promoted without auto_promote."""
    return promotes_itself(replace(policy, auto_promote=True), rollout, healthy)


@fault("disruption.max-parallel", Pace.budget)
def system_update_unpaced(pace: Pace) -> int:
    """A system deployment replaces every allocation at once."""
    return len(pace.destructive) if pace.ask.job.per_node else pace.budget()


@fault("disruption.justified", reconciler.reasons_to_stop)
def healthy_stopped_first(allocs: AllocTable, rows: Rows) -> list[Rows]:
    """Scaling down keeps failed allocations."""
    failed, *others = reconciler.reasons_to_stop(allocs, rows)
    return [~failed, *others]


@fault("disruption.drain", drainer.may_migrate)
def drain_unpaced(group: Group, settled: int) -> int:
    """A drain ignores migrate.max_parallel."""
    return drainer.may_migrate(group, settled + group.count)


@fault("progress.wakes", reconciler.migrating)
def stopped_alloc_dropped(run: Evaluation, leaving: Rows) -> Rows:
    """An allocation that an operator stops is not replaced."""
    drained = (it for it in run.allocs.select(leaving) if it.node in run.state.draining)
    return run.allocs.rows_of(drained)


@fault("reconnect.one-survives", reconnects.keep_replacement)
def both_survive(run: Evaluation, original: Alloc) -> None:
    """An original that loses a reconnect is not stopped."""


@fault("reconnect.unknown", Evaluation.is_lost)
def pending_never_lost(run: Evaluation, alloc: Alloc) -> bool:
    """What had not started when its node fell silent is neither unknown nor lost."""
    is_down = run.state.nodes[alloc.node].node.status == "down"
    return run.is_lost(alloc) and (is_down or alloc.client == "unknown")


@fault("devices.as-asked", free_instances)
def unhealthy_device_granted(ask: DeviceAsk, device: Device, held: Instances) -> list[str]:
    """An instance's health is checked for the node, but not when one is picked."""
    return free_instances(ask, replace(device, unhealthy=()), held)[::-1]


@fault("devices.exclusive", free_instances)
def device_not_held(ask: DeviceAsk, device: Device, held: Instances) -> list[str]:
    """An instance that is picked is not marked as held."""
    return free_instances(ask, device, {})


@fault("capacity.memory-max", take_grant)
def memory_max_always(ask: TaskGroup, host: NodeState, choose: Choose | None, on: bool) -> Grant:
    """memory_max is granted with oversubscription off."""
    return take_grant(ask, host, choose, True)


@fault("capacity.as-asked", NodeState.mhz_of)
def one_speed_for_all(host: NodeState, cores: list[int]) -> int:
    """Every core is charged at the speed of the node's first."""
    return host.mhz_of([host.node.cores[0] for _ in cores])


@fault("progress.placed", NodeState.offers)
def first_address_only(host: NodeState, network: model.HostNetwork, port: model.Port) -> bool:
    """Only the first address of a host network is tried."""
    first = next((it for it in host.node.networks if it.name == port.network), None)
    return network is first and host.offers(network, port)


@fault("constraints.suitable-node", predicates.reaches)
def pool_ignored(job: JobSpec, node: Node) -> bool:
    """A job in the default pool sees every node."""
    return predicates.reaches(replace(job, pool="all") if job.pool == "default" else job, node)


@fault("progress.placed", predicates.matches)
def wildcard_as_prefix(datacenter: str, pattern: str) -> bool:
    """A wildcard is understood only at the end of a pattern."""
    return datacenter.startswith(pattern.removesuffix("*"))


@fault("preemption.placed", selection.evictable)
def namespace_dropped(job: Job, host: NodeState) -> list[Alloc]:
    """A job takes its namesake in another namespace for itself."""
    name = job.id.split("::")[-1]
    return [it for it in selection.evictable(job, host) if it.job.id.split("::")[-1] != name]


@fault("progress.placed", NodeState.register)
def new_memory_unseen(host: NodeState, node: Node) -> None:
    """A node that registers again keeps its old memory."""
    host.journal.assign(host, "node", node)


@fault("score.sticky", ranking.sticky_node)
def sticky_ignored(group: Group, previous: Alloc) -> None:
    """A sticky disk gives no preference."""


@fault("score.not-worse", Preferences.matched_weight)
def affinity_inverted(preferences: Preferences, node: Node) -> int:
    """An affinity counts where it does not match."""
    return sum(weight for test, weight in preferences.affinities if not test(node))


@fault("score.not-worse", even_spread)
def spread_packs(here: int, fewest: int, most: int) -> int:
    """An even spread rewards the values in use."""
    return even_spread(fewest - (here - fewest), fewest, most)


@fault("score.not-worse", selection.fit_score)
def algorithm_ignored(algorithm: str, host: NodeState, free_cpu: int, free_memory: int) -> int:
    """The spread algorithm packs."""
    return selection.fit_score("binpack", host, free_cpu, free_memory)


@fault("status.job", State.status)
def status_by_prefix(state: State, job: Job) -> model.JobStatus:
    """A job reads pending while any job whose ID begins with its own is blocked."""
    blocked = any(other.startswith(job.id) for other in state.blocked)
    return replace(state.status(job), status=state.jobs[job.id].status(job, blocked).status)


@fault("status.refusal", Evaluation.refuse)
def reason_withheld(run: Evaluation, ask: TaskGroup, hosts: list[NodeState]) -> None:
    """A refusal names no resource when preemption was tried."""
    run.refuse(ask, [] if ask.job.type in run.state.preemption else hosts)


@fault("count.at-most", intake.record_one)
def burst_loses_evaluations(state: State, event: ev.Event) -> set[str]:
    """Of a burst's evaluations, only the last event's are kept."""
    state.queue.clear()
    return intake.record_one(state, event)
