"""Drawing volumes, the nodes' plugins, and the groups' asks. The names are few."""

from typing import get_args

from allocheck.fuzz.generator.features import Draw
from allocheck.spec.model import (
    AccessMode,
    CsiAccessMode,
    CsiPlugin,
    CsiVolumeSpec,
    HostVolume,
    VolumeAsk,
)

_MODES: tuple[AccessMode, ...] = get_args(AccessMode)
_CSI_MODES: tuple[CsiAccessMode, ...] = get_args(CsiAccessMode)
_ZONES = ({"zone": "a"}, {"zone": "b"})


def host_volumes(draw: Draw) -> tuple[HostVolume, ...]:
    names = ["data", "logs"] * draw.allows("volumes")
    names += ["data[0]", "data[1]", "data[2]"] * draw.allows("per-alloc")
    return tuple(_host_volume(draw, it) for it in sorted(names) if draw.usually(4))


def _host_volume(draw: Draw, name: str) -> HostVolume:
    if draw.allows("dynamic-volumes") and draw.usually(4):
        return HostVolume(name, access_modes=draw.source.some(_MODES) if draw.one_in(4) else _MODES)
    return HostVolume(name, read_only=draw.one_in(5))


def volume_asks(draw: Draw, count: int, *, may_be_own: bool) -> tuple[VolumeAsk, ...]:
    """`may_be_own` says whether the group can take `per_alloc`."""
    sources = draw.pick_with("volumes", ((), ("data",), ("data",), ("logs",), ("data", "logs")))
    host = [_ask(draw, it, may_be_own and it == "data") for it in sources]
    sources = draw.pick_with("csi", ((), ("disk",), ("disk",), ("share",), ("disk", "share")))
    return (*host, *(_csi_ask(draw, it, count, may_be_own and it == "disk") for it in sources))


def _ask(draw: Draw, source: str, may_be_own: bool) -> VolumeAsk:
    mode = draw.pick_with("dynamic-volumes", (None, None, "single-node-single-writer", *_MODES))
    per_alloc = may_be_own and draw.maybe("per-alloc", 2)
    return VolumeAsk(
        source,
        read_only=mode == "single-node-reader-only" or draw.one_in(4),
        per_alloc=per_alloc,
        access_mode=mode,
        sticky=not per_alloc and draw.maybe("dynamic-volumes", 3),
    )


def _csi_ask(draw: Draw, source: str, count: int, may_be_own: bool) -> VolumeAsk:
    per_alloc = may_be_own and draw.maybe("per-alloc", 2)
    is_shared = count > 1 and not per_alloc
    mode = draw.pick(_CSI_MODES[2:] if is_shared else ("single-node-writer", *_CSI_MODES))
    must_read = mode.endswith("reader-only") or (is_shared and mode.endswith("single-writer"))
    return VolumeAsk(source, "csi", must_read or draw.one_in(6), per_alloc, mode)


def csi_plugins(draw: Draw) -> tuple[CsiPlugin, ...]:
    if not (draw.allows("csi") and draw.usually(8)):
        return ()
    limit, zone = draw.pick((0, 0, 0, 1, 2)), draw.pick((_ZONES[0], *_ZONES, {}))
    return (CsiPlugin(healthy=not draw.one_in(8), max_volumes=limit, topology=zone),)


def csi_volume_ids(draw: Draw) -> list[str]:
    return ["disk", "share"] + ["disk[0]", "disk[1]", "disk[2]"] * draw.allows("per-alloc")


def csi_volume(draw: Draw, volume_id: str) -> CsiVolumeSpec:
    modes = draw.source.some(_CSI_MODES) if draw.one_in(4) else _CSI_MODES
    zones = draw.pick(((), (), _ZONES[:1], _ZONES[1:], _ZONES))
    return CsiVolumeSpec(volume_id, access_modes=modes, topologies=zones)
