"""CSI volumes: storage that any node may attach, if it can reach it.

An operator registers a volume in a namespace. A node can take a group that asks for it if the node
runs the volume's plugin in good health, lies in one of the volume's topologies, and has not reached
its limit of that plugin's volumes. Until the volume is registered, the group waits:

>>> from allocheck.spec.model import CsiPlugin, CsiVolumeSpec
>>> from allocheck.spec.reference.examples import ev, job, listing, node, play
>>> nodes = [node(it, csi_plugins=(CsiPlugin(topology={"zone": it}),)) for it in ("a", "b")]
>>> ask = VolumeAsk("data", "csi", access_mode="single-node-writer")
>>> volume = ev.RegisterVolume(CsiVolumeSpec("data", topologies=({"zone": "b"},)))
>>> print(listing(play(*nodes, job("db", volumes=(ask,)), volume)))
db.app[0]@b run pending

The scheduler claims nothing: clients do (see csi_claims.py). It only keeps a writer waiting while
its claim would be refused for another job's. A job's own claims are no bar, or it could never be
updated.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from allocheck.spec.model import (
    Alloc,
    Cluster,
    CsiPlugin,
    CsiVolume,
    Group,
    NodeSpec,
    VolumeAsk,
    join_id,
    split_id,
)


def asked(job_id: str, group: Group, index: int) -> Iterator[tuple[str, VolumeAsk]]:
    """Each of one allocation's asks, after the ID of its volume."""
    for ask in group.mounts("csi"):
        yield join_id(split_id(job_id)[0], ask.source_for(index)), ask


def plugin_of(node: NodeSpec, volume: CsiVolume) -> CsiPlugin | None:
    return next((it for it in node.csi_plugins if it.name == volume.plugin), None)


def why_unreachable(volume_id: str, volume: CsiVolume | None, node: NodeSpec) -> str | None:
    if volume is None:
        return f"the volume {volume_id} is not registered"
    if (plugin := plugin_of(node, volume)) is None or not plugin.healthy:
        return f"its plugin {volume.plugin} is {'unhealthy' if plugin else 'missing'}"
    if not volume.controller_healthy:
        return f"the plugin {volume.plugin} has no healthy controller"
    is_within = (it.items() <= plugin.topology.items() for it in volume.topologies)
    return None if not volume.topologies or any(is_within) else f"it is out of {volume_id}'s reach"


def is_writable(volume: CsiVolume) -> bool:
    """In the mode that it is claimed in, or else in one that it allows."""
    modes = (volume.mode,) if volume.mode else volume.access_modes
    return not all(it.endswith("reader-only") for it in modes)


def has_its_writer(volume: CsiVolume) -> bool:
    return bool(volume.writers) and volume.mode != "multi-node-multi-writer"


def why_no_writer(job_id: str, volume: CsiVolume, allocs: Mapping[str, Alloc]) -> str | None:
    if not is_writable(volume):
        return f"the volume {volume.id} is read-only"
    is_own = all(it in allocs and allocs[it].job.id == job_id for it in volume.writers)
    return f"another job writes to {volume.id}" if has_its_writer(volume) and not is_own else None


def attached(cluster: Cluster, plugin: str, volume_ids: Iterable[str]) -> set[str]:
    known = cluster.csi_volumes
    return {it for it in volume_ids if it in known and known[it].plugin == plugin}


def volumes_of(allocs: Iterable[Alloc]) -> Iterator[str]:
    return (key for it in allocs for key, _ in asked(it.job.id, it.ask, it.index))


def why_unusable(
    cluster: Cluster, job_id: str, group: Group, index: int, node: NodeSpec
) -> str | None:
    """Why the group's volumes would not do on the node, even if that were empty."""
    for key, ask in asked(job_id, group, index):
        if reason := why_unreachable(key, cluster.csi_volumes.get(key), node):
            return reason
        volume = cluster.csi_volumes[key]
        if not ask.read_only and (reason := why_no_writer(job_id, volume, cluster.allocs)):
            return reason
    return None


def why_refused(
    cluster: Cluster,
    job_id: str,
    group: Group,
    index: int,
    node: NodeSpec,
    holders: Sequence[Alloc],
) -> str | None:
    """A node at its limit is full, even for a volume that it has."""
    if reason := why_unusable(cluster, job_id, group, index, node):
        return reason
    for plugin in (it for it in node.csi_plugins if it.max_volumes):
        old = attached(
            cluster, plugin.name, volumes_of(it for it in holders if it.node == node.name)
        )
        new = attached(cluster, plugin.name, dict(asked(job_id, group, index)))
        if new and (len(old) >= plugin.max_volumes or len(old | new) > plugin.max_volumes):
            return f"it takes only {plugin.max_volumes} of the volumes of {plugin.name}"
    return None
