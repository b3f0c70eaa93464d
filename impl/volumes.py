"""Which nodes one allocation's volumes allow."""

from allocheck.impl.csi import Attachments
from allocheck.impl.node_state import NodeState
from allocheck.impl.state import JobState, State
from allocheck.impl.task_group import TaskGroup
from allocheck.spec.model import Group, HostVolume, VolumeAsk, split_id


class Mounts:
    """It stays right until the job's next placement or stop."""

    def __init__(self, state: State, job_state: JobState, ask: TaskGroup, index: int) -> None:
        self._attachments = Attachments(state, ask.job.id, ask.group, index)
        self._namespace = split_id(ask.job.id)[0]
        self._asks = named_asks(ask.group, index)
        self._claims = open_claims(job_state, ask)

    def admits(self, host: NodeState) -> bool:
        if self._claims and host.node.name not in self._claims:
            return False
        offered = {it.name: it for it in host.node.host_volumes}
        return self._attachments.admits(host) and all(
            name in offered and self._may_mount(host, offered[name], ask)
            for name, ask in self._asks
        )

    def _may_mount(self, host: NodeState, volume: HostVolume, ask: VolumeAsk) -> bool:
        if not volume.access_modes:
            return may_mount_static(volume, ask)
        usual = "single-node-reader-only" if ask.read_only else "single-node-writer"
        mode = ask.access_mode or usual
        if volume.namespace != self._namespace or mode not in volume.access_modes:
            return False
        if mode == "single-node-single-writer":
            return not has_writer(host, volume.name)
        return not (ask.read_only and mode == "single-node-writer")


def named_asks(group: Group, index: int) -> list[tuple[str, VolumeAsk]]:
    return [(it.source_for(index), it) for it in group.mounts("host")]


def may_mount_static(volume: HostVolume, ask: VolumeAsk) -> bool:
    return not ask.sticky and ask.read_only >= volume.read_only


def has_writer(host: NodeState, volume: str) -> bool:
    mounted = (
        it for holder in host.holders.values() for it in named_asks(holder.ask, holder.index)
    )
    return any(name == volume and not ask.read_only for name, ask in mounted)


def open_claims(job_state: JobState, ask: TaskGroup) -> set[str]:
    """The nodes on which the group has a sticky volume and no live allocation."""
    sources, name = {it.source for it in ask.group.mounts("host") if it.sticky}, ask.group.name
    return {
        alloc.node
        for alloc in job_state.allocs.select(job_state.allocs.group[name] if sources else 0)
        if alloc.job.created == ask.job.created
        and (name, alloc.node) not in job_state.live
        and not sources.isdisjoint(it.source for it in alloc.ask.mounts("host") if it.sticky)
    }
