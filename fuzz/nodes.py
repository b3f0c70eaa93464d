"""Generating nodes: small, and alike in most things."""

from allocheck.fuzz import vocabulary
from allocheck.fuzz.parts import FIRST_DYNAMIC, STATIC_PORTS, Parts
from allocheck.spec.model import Device, HostNetwork, NodeSpec, Reserved


def draw_node(parts: Parts, name: str) -> NodeSpec:
    source, pick, features = parts.source, parts.source.pick, parts.features
    cores = tuple(range(pick((4, 4, 2, 6))))
    if parts.maybe("core-gaps", 2):
        cores = pick(((0, 2, 3, 5), (2, 3, 4, 5), (1, 3)))
    described = "constraints" in features
    meta = {key: pick(values) for key, values in vocabulary.META.items() if described}
    if features & {"distinct-property", "affinity", "spread"}:
        meta["rack"] = pick(("a", "b", "c"))
    attributes = {key: pick(it) for key, it in vocabulary.ATTRIBUTES.items() if described}
    narrow = parts.maybe("dynamic-ports", 2)
    return NodeSpec(
        name,
        datacenter="dc2" if parts.maybe("datacenters", 3) else "dc1",
        node_class="big" if parts.maybe("constraints", 3) else "",
        cores=cores,
        core_mhz=pick((1000, 1000, 500)),
        memory_mb=pick((1000, 1000, 600, 2000)),
        disk_mb=pick((1000, 600)) if "disk" in features else NodeSpec.disk_mb,
        reserved=_reserved(parts, cores) if parts.maybe("reserved", 2) else Reserved(),
        dynamic_ports=(FIRST_DYNAMIC, FIRST_DYNAMIC + source.below(4))
        if narrow
        else NodeSpec.dynamic_ports,
        networks=_networks(parts),
        drivers=("docker", "exec") if parts.maybe("drivers", 2) else ("exec",),
        attributes={key: value for key, value in attributes.items() if not source.one_in(8)},
        meta={key: value for key, value in meta.items() if not source.one_in(8)},
        overcommit=pick(((3, 2), (4, 3), (2, 3))) if parts.maybe("elastic", 2) else (1, 1),
        pool="blue" if parts.maybe("pools", 3) else "default",
        core_speeds=tuple(pick((1000, 600)) for _ in cores) if parts.maybe("topology", 2) else (),
        total_mhz=pick((3000, 1500)) if parts.maybe("topology", 4) else 0,
        sockets=2 if parts.maybe("topology", 2) else 1,
        devices=_devices(parts) if "devices" in features else (),
    )


def _reserved(parts: Parts, cores: tuple[int, ...]) -> Reserved:
    pick = parts.source.pick
    return Reserved(
        cpu_mhz=pick((0, 500)),
        memory_mb=pick((0, 200)),
        disk_mb=pick((0, 100)),
        cores=pick(((), (pick(cores),))),
        ports=pick(((), (pick(STATIC_PORTS),))),
    )


def _networks(parts: Parts) -> tuple[HostNetwork, ...]:
    source, networks = parts.source, [HostNetwork()]
    if "host-networks" in parts.features and not source.one_in(4):
        address = source.pick(("127.0.0.2", "127.0.0.2", HostNetwork.address))
        reserved = (source.pick(STATIC_PORTS),) if parts.maybe("reserved", 3) else ()
        networks.append(HostNetwork("private", address, reserved))
    if parts.maybe("addresses", 2):
        networks.append(HostNetwork(networks[-1].name, "127.0.0.3"))
    return tuple(networks)


def _devices(parts: Parts) -> tuple[Device, ...]:
    source = parts.source
    instances = vocabulary.INSTANCES[: source.pick((2, 2, 1, 4))]
    unhealthy = instances[-1:] if source.one_in(6) else ()
    gpu = Device(instances, unhealthy=unhealthy, attributes=(("memory", source.pick(("8", "16"))),))
    fpga = Device(("fpga-a", "fpga-b")[: source.pick((1, 2))], type="fpga")
    other = Device(("gpu-x",), model="m2")
    return source.pick(((gpu, fpga), (gpu, fpga), (gpu,), (gpu, other), ()))
