"""Drawing nodes. They are small, and alike in most things."""

from allocheck.fuzz.generator import properties, volumes
from allocheck.fuzz.generator.features import Draw
from allocheck.fuzz.generator.jobs import FIRST_DYNAMIC, STATIC_PORTS
from allocheck.spec.model import Device, HostNetwork, NodeSpec, Reserved


def draw_node(draw: Draw, name: str) -> NodeSpec:
    pick, features = draw.pick, draw.features
    cores = tuple(range(pick((4, 4, 2, 6))))
    if draw.maybe("core-gaps", 2):
        cores = pick(((0, 2, 3, 5), (2, 3, 4, 5), (1, 3)))
    described = "constraints" in features
    meta = {key: pick(values) for key, values in properties.META.items() if described}
    if features & {"distinct-property", "affinity", "spread", "selectors"}:
        meta["rack"] = pick(("a", "b", "c"))
    attributes = {"release": pick(properties.VERSIONS)} if described else {}
    drivers = ("docker", "exec") if draw.maybe("drivers", 2) else ("exec",)
    if "docker" not in drivers and draw.maybe("drivers", 2):
        attributes["driver.docker"] = "1"  # detected, but not healthy
    if draw.maybe("old-clients", 2):
        attributes["nomad.version"] = pick(("1.10.5", "1.11.0", "1.9.7"))
    narrow = draw.maybe("dynamic-ports", 2)
    return NodeSpec(
        name,
        datacenter="dc2" if draw.maybe("datacenters", 3) else "dc1",
        node_class="big" if draw.maybe("constraints", 3) else "",
        cores=cores,
        core_mhz=pick((1000, 1000, 500)),
        memory_mb=pick((1000, 1000, 600, 2000)),
        disk_mb=pick((1000, 600)) if "disk" in features else NodeSpec.disk_mb,
        reserved=_reserved(draw, cores) if draw.maybe("reserved", 2) else Reserved(),
        dynamic_ports=_few_ports(draw) if narrow else NodeSpec.dynamic_ports,
        networks=_networks(draw),
        drivers=drivers,
        attributes={key: value for key, value in attributes.items() if draw.usually(8)},
        meta={key: value for key, value in meta.items() if draw.usually(8)},
        overcommit=pick(((3, 2), (4, 3), (2, 3))) if draw.maybe("elastic", 2) else (1, 1),
        pool="blue" if draw.maybe("pools", 3) else "default",
        core_speeds=tuple(pick((1000, 600)) for _ in cores) if draw.maybe("topology", 2) else (),
        total_mhz=pick((3000, 1500)) if draw.maybe("topology", 4) else 0,
        sockets=2 if draw.maybe("topology", 2) else 1,
        devices=_devices(draw) if "devices" in features else (),
        host_volumes=volumes.host_volumes(draw),
        csi_plugins=volumes.csi_plugins(draw),
    )


def _few_ports(draw: Draw) -> tuple[int, int]:
    return FIRST_DYNAMIC, FIRST_DYNAMIC + draw.source.below(4)


def _reserved(draw: Draw, cores: tuple[int, ...]) -> Reserved:
    return Reserved(
        cpu_mhz=draw.pick((0, 500)),
        memory_mb=draw.pick((0, 200)),
        disk_mb=draw.pick((0, 100)),
        cores=draw.pick(((), (draw.pick(cores),))),
        ports=draw.pick(((), (draw.pick(STATIC_PORTS),))),
    )


def _networks(draw: Draw) -> tuple[HostNetwork, ...]:
    networks = [HostNetwork()]
    if "host-networks" in draw.features and draw.usually(4):
        address = draw.pick(("127.0.0.2", "127.0.0.2", HostNetwork.address))
        reserved = (draw.pick(STATIC_PORTS),) if draw.maybe("reserved", 3) else ()
        networks.append(HostNetwork("private", address, reserved))
    if draw.maybe("addresses", 2):
        networks.append(HostNetwork(networks[-1].name, "127.0.0.3"))
    return tuple(networks)


def _devices(draw: Draw) -> tuple[Device, ...]:
    instances = properties.INSTANCES[: draw.pick((2, 2, 1, 4))]
    unhealthy = instances[-1:] if draw.one_in(6) else ()
    gpu = Device(instances, unhealthy=unhealthy, attributes=(("memory", draw.pick(("8", "16"))),))
    fpga = Device(("fpga-a", "fpga-b")[: draw.pick((1, 2))], type="fpga")
    other = Device(("gpu-x",), model="m2")
    return draw.pick(((gpu, fpga), (gpu, fpga), (gpu,), (gpu, other), ()))
