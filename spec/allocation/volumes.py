"""Host volumes: folders on a node, which tie work to the place where its data is.

A group needs each of its volumes on the node, under that name. With `per_alloc` the name has the
allocation's index, so each allocation has a volume of its own:

>>> from allocheck.spec.reference.examples import job, listing, node, play
>>> nodes = [node(f"n{it}", host_volumes=(HostVolume(f"data[{it}]"),)) for it in (0, 1)]
>>> print(listing(play(*nodes, job("db", count=2, volumes=(VolumeAsk("data", per_alloc=True),)))))
db.app[0]@n0 run pending
db.app[1]@n1 run pending

A **static** volume is in the node's configuration, and may be read-only. A **dynamic** one belongs
to a namespace, and lists the access modes that it allows. Under `single-node-single-writer`, a
group is refused while any other allocation holds the volume for writing. Preemption never helps.

A **sticky** ask claims the dynamic volume that it was given. While some claimed volume has no live
allocation of the group, the group's next allocation may go nowhere else.
"""

from collections.abc import Iterable, Sequence

from allocheck.spec.allocation import csi
from allocheck.spec.model import (
    Alloc,
    Cluster,
    Group,
    HostVolume,
    Job,
    NodeSpec,
    VolumeAsk,
    split_id,
)


def mode_of(ask: VolumeAsk) -> str:
    return ask.access_mode or ("single-node-reader-only" if ask.read_only else "single-node-writer")


def volume_for(node: NodeSpec, ask: VolumeAsk, index: int) -> HostVolume | None:
    return next((it for it in node.host_volumes if it.name == ask.source_for(index)), None)


def why_unmountable(job_id: str, group: Group, index: int, node: NodeSpec) -> str | None:
    """Why the node's volumes would not do, even if it were empty."""
    for ask in group.mounts("host"):
        name, volume = ask.source_for(index), volume_for(node, ask, index)
        if volume is None or (volume.access_modes and volume.namespace != split_id(job_id)[0]):
            return f"it lacks the volume {name}"
        if not volume.access_modes:
            if ask.sticky or (volume.read_only and not ask.read_only):
                return f"its volume {name} is {'static' if ask.sticky else 'read-only'}"
        elif mode_of(ask) not in volume.access_modes or (
            ask.read_only and mode_of(ask) == "single-node-writer"
        ):
            return f"its volume {name} does not allow {mode_of(ask)}"
    return None


def rival_writers(group: Group, index: int, node: NodeSpec, others: Iterable[Alloc]) -> list[Alloc]:
    """Those of `others` that write to a volume of which the group must be the single writer."""
    single = {
        volume.name
        for ask in group.mounts("host")
        if mode_of(ask) == "single-node-single-writer"
        and (volume := volume_for(node, ask, index))
        and volume.access_modes
    }
    return [
        it
        for it in (others if single else ())
        if it.node == node.name
        and not single.isdisjoint(
            ask.source_for(it.index) for ask in it.ask.mounts("host") if not ask.read_only
        )
    ]


def unmet_claims(cluster: Cluster, job: Job, group: Group, holders: Sequence[Alloc]) -> set[str]:
    """The nodes on which the group has claimed a volume that it still asks for, and is not live."""
    sticky = {ask.source for ask in group.mounts("host") if ask.sticky}
    claimed = {
        it.node
        for it in (cluster.allocs_of(job.id) if sticky else ())
        if (it.group, it.job.created) == (group.name, job.created)
        and any(ask.sticky and ask.source in sticky for ask in it.ask.mounts("host"))
    }
    own = (it for it in holders if claimed and (it.job.id, it.group) == (job.id, group.name))
    return claimed - {it.node for it in own if it.live}


def why_refused(
    cluster: Cluster, job: Job, group: Group, index: int, node: NodeSpec, holders: Sequence[Alloc]
) -> str | None:
    """Why its volumes, of either kind, keep one more allocation off the node, beside these."""
    if not group.volumes:
        return None
    if reason := why_unmountable(job.id, group, index, node):
        return reason
    if reason := csi.why_refused(cluster, job.id, group, index, node, holders):
        return reason
    if rivals := rival_writers(group, index, node, holders):
        return f"{rivals[0].name} writes to its volume"
    claims = unmet_claims(cluster, job, group, holders)
    is_bound_elsewhere = claims and node.name not in claims
    return f"the group claims a volume on {min(claims)}" if is_bound_elsewhere else None
