"""CSI volumes: their claims, and which nodes they allow one allocation."""

from allocheck.impl.node_state import NodeState
from allocheck.impl.state import State
from allocheck.spec.model import CsiPlugin, CsiVolume, Group, VolumeAsk, join_id, replace, split_id

_READING_MODES = frozenset({"single-node-reader-only", "multi-node-reader-only"})


class Attachments:
    """What does not depend on the node is decided once."""

    def __init__(self, state: State, job_id: str, group: Group, index: int) -> None:
        self._known = state.csi_volumes
        self._by_plugin: dict[str, dict[str, CsiVolume]] = {}
        self._is_possible = True
        for key, ask in volume_asks(job_id, group, index):
            volume = state.csi_volumes.get(key)
            if volume is None or not volume.controller_healthy:
                self._is_possible = False
            else:
                self._is_possible &= ask.read_only or may_write(state, volume, job_id)
                self._by_plugin.setdefault(volume.plugin, {})[key] = volume

    def admits(self, host: NodeState) -> bool:
        plugins = {it.name: it for it in host.node.csi_plugins}
        return self._is_possible and all(
            name in plugins
            and all(reaches(plugins[name], it) for it in volumes.values())
            and has_slots(plugins[name], self._attached(host, plugins[name]), set(volumes))
            for name, volumes in self._by_plugin.items()
        )

    def _attached(self, host: NodeState, plugin: CsiPlugin) -> set[str]:
        return {
            key
            for it in (host.holders.values() if plugin.max_volumes else ())
            for key, _ in volume_asks(it.job.id, it.ask, it.index)
            if key in self._known and self._known[key].plugin == plugin.name
        }


def volume_asks(job_id: str, group: Group, index: int) -> list[tuple[str, VolumeAsk]]:
    namespace = split_id(job_id)[0]
    return [(join_id(namespace, it.source_for(index)), it) for it in group.mounts("csi")]


def reaches(plugin: CsiPlugin, volume: CsiVolume) -> bool:
    return plugin.healthy and any(
        all(plugin.topology.get(segment) == value for segment, value in topology.items())
        for topology in volume.topologies or [{}]
    )


def has_slots(plugin: CsiPlugin, attached: set[str], wanted: set[str]) -> bool:
    return not plugin.max_volumes or (
        len(attached) + max(1, len(wanted - attached)) <= plugin.max_volumes
    )


def may_write(state: State, volume: CsiVolume, job_id: str | None) -> bool:
    """The claims of that job do not count."""
    if _READING_MODES.issuperset([volume.mode] if volume.mode else volume.access_modes):
        return False
    owners = (state.allocs[it].job.id if it in state.allocs else "" for it in volume.writers)
    return volume.mode == "multi-node-multi-writer" or all(it == job_id for it in owners)


def settle_claims(state: State) -> bool:
    """Release what is no longer wanted, and claim what can be. Says whether any was released."""
    wanted: dict[str, dict[str, VolumeAsk]] = {key: {} for key in state.csi_volumes}
    for it in state.allocs.values():
        if it.client == "running" and it.holds and it.node not in state.unreachable:
            for key, ask in volume_asks(it.job.id, it.ask, it.index):
                wanted.get(key, {}).setdefault(it.id, ask)
    has_released = False
    for key, asks in wanted.items():
        volume = state.csi_volumes[key]
        held = volume.readers | volume.writers
        if gone := held.difference(asks):
            has_released, mode = True, "" if gone == held else volume.mode
            volume = replace(
                volume, readers=volume.readers - gone, writers=volume.writers - gone, mode=mode
            )
        for alloc_id in (it for it in asks if it not in held):
            plugins = state.nodes[state.allocs[alloc_id].node].node.csi_plugins
            if any(it.name == volume.plugin and reaches(it, volume) for it in plugins):
                volume = claimed(state, volume, alloc_id, asks[alloc_id])
        state.journal.put(state.csi_volumes, key, volume)
    return has_released


def claimed(state: State, volume: CsiVolume, alloc_id: str, ask: VolumeAsk) -> CsiVolume:
    """As it was, if its mode refuses the claim."""
    mode = volume.mode or ask.access_mode or ""
    if ask.read_only and volume.mode not in ("single-node-reader-only", "single-node-writer"):
        return replace(volume, readers=volume.readers | {alloc_id}, mode=mode)
    if not ask.read_only and may_write(state, volume, None):
        return replace(volume, writers=volume.writers | {alloc_id}, mode=mode)
    return volume
