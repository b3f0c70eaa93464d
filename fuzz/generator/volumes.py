"""Drawing the host volumes of nodes, and the groups' asks for them. The names are few."""

from typing import get_args

from allocheck.fuzz.generator.features import Draw
from allocheck.spec.model import AccessMode, HostVolume, VolumeAsk

_MODES: tuple[AccessMode, ...] = get_args(AccessMode)


def host_volumes(draw: Draw) -> tuple[HostVolume, ...]:
    names = ["data", "logs"] * draw.allows("volumes")
    names += ["data[0]", "data[1]", "data[2]"] * draw.allows("per-alloc")
    return tuple(_host_volume(draw, it) for it in sorted(names) if not draw.one_in(4))


def _host_volume(draw: Draw, name: str) -> HostVolume:
    if draw.allows("dynamic-volumes") and not draw.one_in(4):
        return HostVolume(name, access_modes=draw.source.some(_MODES) if draw.one_in(4) else _MODES)
    return HostVolume(name, read_only=draw.one_in(5))


def volume_asks(draw: Draw, *, may_be_own: bool) -> tuple[VolumeAsk, ...]:
    """`may_be_own` says whether the group can take `per_alloc`."""
    sources = draw.pick_with("volumes", ((), ("data",), ("data",), ("logs",), ("data", "logs")))
    return tuple(_ask(draw, it, may_be_own and it == "data") for it in sources)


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
