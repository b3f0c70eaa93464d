"""Claims: how a CSI volume's access mode is kept to.

A client claims an allocation's volumes as it starts it, and the server refuses a claim that the
mode does not allow. The first claim sets the mode. Here the second job must wait until the first
one's client has let go:

>>> from allocheck.spec.model import CsiPlugin, CsiVolumeSpec
>>> from allocheck.spec.reference.examples import job, listing, node, play
>>> ask = VolumeAsk("data", "csi", access_mode="single-node-writer")
>>> start = node(csi_plugins=(CsiPlugin(),)), ev.RegisterVolume(CsiVolumeSpec("data"))
>>> running = job("old", volumes=(ask,)), ev.Report(("old.app[0]",), "running")
>>> cluster = play(*start, *running, job("new", volumes=(ask,)), ev.StopJob("old"))
>>> cluster.blocked
frozenset({'new'})
>>> print(listing(play(ev.ConfirmStop(), start=cluster)))
old.app[0]@n1 stop complete
new.app[0]@n1 run pending

A client whose claim was refused tries again at every event. A claim is released the moment that its
allocation ends or is purged, or its node falls silent. A real plugin takes time over that, and may
fail, which is not the scheduler's business.
"""

from collections.abc import Iterator

from allocheck.spec.allocation.csi import asked, has_its_writer, is_writable, why_unreachable
from allocheck.spec.model import Alloc, Cluster, CsiVolume, Effect, VolumeAsk, replace
from allocheck.spec.model import events as ev


def why_no_op(cluster: Cluster, event: ev.RegisterVolume) -> str | None:
    if event.volume.id in cluster.csi_volumes:
        return "the volume exists"
    plugins = (
        it for node in cluster.nodes.values() if not node.collected for it in node.csi_plugins
    )
    is_served = any(it.healthy and it.name == event.volume.plugin for it in plugins)
    return None if is_served else f"no node runs the plugin {event.volume.plugin} in good health"


def effect(cluster: Cluster, event: ev.RegisterVolume) -> Effect:
    volumes = {**cluster.csi_volumes, event.volume.id: CsiVolume(**vars(event.volume))}
    return Effect(replace(cluster, csi_volumes=volumes), frees=set(cluster.nodes))


def wanted_claims(cluster: Cluster, volume: CsiVolume) -> Iterator[tuple[Alloc, VolumeAsk]]:
    """Oldest first. Of an allocation's asks for one volume, the first counts. A new claim needs the
    node's plugin, and an old one outlasts it."""
    for alloc in (it for it in cluster.allocs.values() if it.client == "running" and it.holds):
        node, asks = cluster.nodes[alloc.node], asked(alloc.job.id, alloc.ask, alloc.index)
        ask = next((it for key, it in asks if key == volume.id), None)
        is_held = alloc.id in volume.readers | volume.writers
        is_possible = is_held or not why_unreachable(volume.id, volume, node)
        if ask and is_possible and node.status == "ready":
            yield alloc, ask


def may_claim(volume: CsiVolume, ask: VolumeAsk) -> bool:
    if not ask.read_only:
        return is_writable(volume) and not has_its_writer(volume)
    return not volume.mode.startswith("single-node")


def settled(cluster: Cluster, volume: CsiVolume) -> CsiVolume:
    """The volume once clients have released what they no longer want, and tried for the rest."""
    wanted = {alloc.id: ask for alloc, ask in wanted_claims(cluster, volume)}
    readers, writers = volume.readers.intersection(wanted), volume.writers.intersection(wanted)
    mode = volume.mode if readers or writers else ""
    volume = replace(volume, readers=readers, writers=writers, mode=mode)
    for key, ask in wanted.items():
        if key not in readers | writers and may_claim(volume, ask):
            volume = replace(
                volume,
                readers=volume.readers | {key} if ask.read_only else volume.readers,
                writers=volume.writers if ask.read_only else volume.writers | {key},
                mode=volume.mode or ask.access_mode or "",
            )
    return volume


def with_claims(found: Effect) -> Effect:
    """An event's effect, with what clients claim and release for it. A release may let a writer
    go to any node."""
    cluster, old = found.cluster, found.cluster.csi_volumes
    new = {key: settled(cluster, it) for key, it in old.items()}
    is_released = any(
        not (it.readers <= new[key].readers and it.writers <= new[key].writers)
        for key, it in old.items()
    )
    frees = set(cluster.nodes) if is_released else found.frees
    return Effect(replace(cluster, csi_volumes=new), found.evaluates, frees)
