"""CSI volumes, the plugins that nodes report, and the claims that clients make."""

from msgspec import field

from allocheck.nomad.records.base import Needed, Record, job_id_in, namespace_of, to_spec
from allocheck.nomad.wire import Json
from allocheck.spec import model

ATTACHMENT_MODE = "file-system"
_NO_LIMIT = 2**63 - 1  # as a client reports it
_TAKEN, _READY_TO_FREE = 0, 3  # states of a claim


class Topology(Record):
    segments: dict[str, str]


class Plugin(Record):
    healthy: bool
    max_volumes: int = field(name="NodeInfo.MaxVolumes")
    topology: dict[str, str] = field(name="NodeInfo.AccessibleTopology.Segments")


class Capability(Record):
    access_mode: str


class Volume(Record, kw_only=True):
    id: Needed[str]
    namespace: str = "default"
    plugin_id: str
    requested_capabilities: list[Capability]
    topologies: list[Topology | None]
    access_mode: str
    read_allocs: dict[str, object]
    write_allocs: dict[str, object]
    controller_required: bool
    controllers_healthy: int


def read_plugin(name: str, record: Plugin) -> model.CsiPlugin:
    limit = 0 if record.max_volumes == _NO_LIMIT else record.max_volumes
    return model.CsiPlugin(name, record.healthy, limit, record.topology)


def read_volume(record: Volume, base: str = "default") -> model.CsiVolume:
    modes = dict.fromkeys(it.access_mode for it in record.requested_capabilities)
    return to_spec(
        model.CsiVolume,
        id=job_id_in(record.namespace, record.id, base),
        plugin=record.plugin_id,
        access_modes=tuple(modes),
        topologies=tuple(it.segments for it in record.topologies if it),
        readers=frozenset(record.read_allocs),
        writers=frozenset(record.write_allocs),
        mode=record.access_mode,
        controller_healthy=record.controllers_healthy > 0 or not record.controller_required,
    )


def plugin_payload(plugin: model.CsiPlugin, node_id: str) -> Json:
    """It needs no controller, so the server attaches nothing and asks nobody."""
    return {
        "PluginID": plugin.name,
        "AllocID": node_id,  # of the plugin's own task: any ID will do, but none is an error
        "Healthy": plugin.healthy,
        "NodeInfo": {
            "ID": node_id,
            "MaxVolumes": plugin.max_volumes or _NO_LIMIT,
            "AccessibleTopology": {"Segments": dict(plugin.topology)} if plugin.topology else None,
        },
    }


def volume_payload(volume: model.CsiVolumeSpec, base: str) -> Json:
    modes = [{"AccessMode": it, "AttachmentMode": ATTACHMENT_MODE} for it in volume.access_modes]
    record = {
        "ID": model.split_id(volume.id)[1],
        "Namespace": namespace_of(volume.id, base),
        "PluginID": volume.plugin,
        "RequestedCapabilities": modes,
        "Topologies": [{"Segments": dict(it)} for it in volume.topologies],
    }
    return {"Volumes": [record]}


def claim_payload(volume_id: str, ask: model.VolumeAsk | None, node_id: str, base: str) -> Json:
    """For `CSIVolume.Claim`, but for the allocation's ID. With no ask it is a release, which says
    that the node has detached the volume."""
    terms = {"VolumeID": model.split_id(volume_id)[1], "Namespace": namespace_of(volume_id, base)}
    if ask is None:
        return terms | {"NodeID": node_id, "State": _READY_TO_FREE}
    modes = {"AccessMode": ask.access_mode, "AttachmentMode": ATTACHMENT_MODE}
    return terms | modes | {"NodeID": node_id, "State": _TAKEN, "Claim": int(not ask.read_only)}
