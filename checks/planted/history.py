"""Faults of volumes, versions, children, garbage collection, restarts and mixed clients."""

from collections.abc import Sequence

from allocheck.checks.planted.base import fault
from allocheck.impl import csi, evaluation, history, node_state, pacing, volumes
from allocheck.impl.alloc_table import Rows
from allocheck.impl.node_state import NodeState
from allocheck.impl.state import JobState, State
from allocheck.impl.task_group import TaskGroup
from allocheck.spec.model import (
    Alloc,
    CsiPlugin,
    CsiVolume,
    Device,
    DeviceAsk,
    HostVolume,
    Job,
    Node,
    VolumeAsk,
    replace,
)
from allocheck.spec.model import events as ev


@fault("volumes.on-node", volumes.may_mount_static)
def writes_to_read_only(volume: HostVolume, ask: VolumeAsk) -> bool:
    """A read-only volume is mounted for writing."""
    return not ask.sticky


@fault("volumes.single-writer", volumes.has_writer)
def writers_unseen(host: NodeState, volume: str) -> bool:
    """A volume's single writer does not look for other writers."""
    return False


@fault("volumes.sticky", volumes.open_claims)
def claims_forgotten(job_state: JobState, ask: TaskGroup) -> set[str]:
    """A sticky volume is left behind for any other."""
    return set()


@fault("volumes.reachable", csi.reaches)
def topology_ignored(plugin: CsiPlugin, volume: CsiVolume) -> bool:
    """A CSI volume is attached outside its topologies."""
    return plugin.healthy


@fault("volumes.node-limit", csi.has_slots)
def one_volume_too_many(plugin: CsiPlugin, attached: set[str], wanted: set[str]) -> bool:
    """A node's limit of CSI volumes is checked before the new ones are counted."""
    return not plugin.max_volumes or len(attached) <= plugin.max_volumes


@fault("volumes.claims", csi.claimed)
def second_writer(state: State, volume: CsiVolume, alloc_id: str, ask: VolumeAsk) -> CsiVolume:
    """A claim to write is granted whoever writes already."""
    alone = csi.claimed(state, replace(volume, writers=frozenset()), alloc_id, ask)
    return replace(alone, writers=alone.writers | volume.writers)


@fault("intake.collected", history.still_needed)
def collects_finished_work(state: State, job_state: JobState, is_dead: bool) -> Rows:
    """Garbage collection takes the finished work of a batch job that still runs."""
    is_batch = job_state.job is not None and job_state.job.type == "batch"
    return 0 if is_batch else history.still_needed(state, job_state, is_dead)


@fault("progress.wakes", history.restore)
def restart_forgets_blocked(state: State) -> None:
    """A new leader does not restore the blocked evaluations."""
    history.restore(state)
    state.blocked.clear()


@fault("intake.unchanged", history.would_overlap)
def launches_overlap(state: State, parent: Job, event: ev.Launch) -> bool:
    """prohibit_overlap is not read."""
    return False


@fault("status.children", State.children_of)
def stopped_children_uncounted(state: State, job_id: str) -> list[Job]:
    """A parent no longer counts a child that was stopped."""
    return [it for it in state.children_of(job_id) if not it.stopped]


@fault("intake.job", history.numbered)
def reverts_to_latest(job_state: JobState, number: int) -> Job:
    """A revert goes back one version, whichever it names."""
    return job_state.history[-1]


@fault("intake.enforced", history.has_changed)
def index_unchecked(state: State, job_id: str, read: int | None) -> bool:
    """A write that enforces an index is refused only if that was never the job's."""
    return read is None


@fault("reconnect.client-stops-first", evaluation.stops_itself)
def lost_replaced_at_once(alloc: Alloc) -> int:
    """stop_on_client_after is not waited for."""
    return 0


@fault("devices.preferred", node_state.models_in_order)
def device_affinity_ignored(ask: DeviceAsk, node: Node) -> Sequence[Device]:
    """The first model with free instances is taken, whatever the affinities."""
    return node.devices


@fault("deployment.old-clients", pacing.may_deploy_system)
def deploys_to_old_clients(run: evaluation.Evaluation, job: Job) -> bool:
    """A system deployment begins although a client is too old for it."""
    return run.state.release.system_deployments
