"""What a job asks for without saying so: proxies for its services, and nodes that can run it."""

from collections.abc import Iterator

from msgspec.structs import asdict, replace

from allocheck.nomad.records.jobs import Constraint, Group, Job, Port, Service, Task
from allocheck.nomad.records.nodes import network_attribute
from allocheck.nomad.records.parsing import parse

_BRIDGE_PLUGINS = ("bridge", "firewall", "host-local", "loopback", "portmap")


def _on(attribute: str, operator: str, value: str = "") -> Constraint:
    return Constraint(attribute=f"${{attr.{attribute}}}", operator=operator, value=value)


def _of(product: str, *clusters: str) -> str:
    """Where a node describes the first of these Vault or Consul clusters that is named."""
    cluster = next(filter(None, clusters), "default")
    return product if cluster == "default" else f"{product}.{cluster}"


def _consul(*clusters: str) -> Constraint:
    return _on(f"{_of('consul', *clusters)}.version", "semver", ">= 1.8.0")


def add_network_mode(group: Group) -> None:
    for mode in (it.mode for it in group.networks[:1] if it.mode not in ("host", "none")):
        _require(group, _on(network_attribute(mode), "is_set"), gives_way=False)


def add_proxies(group: Group) -> None:
    """A task for each Connect sidecar or gateway, and the ports that they listen on."""
    drivers = {task.driver for task in group.tasks}
    driver = "podman" if "podman" in drivers and "docker" not in drivers else "docker"
    for service in group.services:
        if not (role := "proxy" if service.sidecar else _gateway_of(service)):
            continue
        if all(task.kind != f"connect-{role}:{service.name}" for task in group.tasks):
            group.tasks.append(_proxy(role, service, driver, group.consul.cluster))
        for network in group.networks[:1]:
            known = {port.label for port in network.dynamic_ports}
            network.dynamic_ports += [Port(it) for it in _ports(role, service) if it not in known]


def _gateway_of(service: Service) -> str | None:
    """Its kind, such as "mesh"."""
    return next((kind for kind, it in asdict(service.gateway).items() if it is not None), None)


def misuses_connect(group: Group) -> bool:
    """Only a server checks this, so `nomad job validate` lets it pass."""
    mode = group.networks[0].mode if len(group.networks) == 1 else ""
    has_own_network = mode == "bridge" or mode.startswith("cni/")
    for service in group.services:
        names = group.name + service.name
        if service.sidecar and not (has_own_network and names == names.lower()):
            return True
        if _gateway_of(service) and not (has_own_network or mode == "host"):
            return True
    unproxied = [it for it in group.services if not it.sidecar]
    unproxied += (it for task in group.tasks for it in task.services)
    return any(check.expose for it in unproxied for check in it.checks)


def _ports(role: str, service: Service) -> Iterator[str]:
    own = f"connect-{role}-{service.name}"
    if service.sidecar:
        yield service.sidecar.port or own
        for number, check in enumerate(service.checks):
            if check.expose and check.type.lower() in ("http", "grpc") and not check.port_label:
                yield f"svc_{service.name}_ck_{number}"  # a server ends the label with a hash
    elif role == "mesh":
        yield f"{own}-lan"
    elif role == "terminating" and not service.port_label:
        yield own


def _proxy(role: str, service: Service, driver: str, cluster: str) -> Task:
    usual = {
        "Name": f"connect-{role}-{service.name}",
        "Kind": f"connect-{role}:{service.name}",
        "Driver": driver,
        "Lifecycle": {"Hook": "prestart", "Sidecar": True} if role == "proxy" else None,
        "Resources": {"CPU": 250, "MemoryMB": 128},
    }
    overrides = {key: it for key, it in asdict(service.sidecar_task).items() if it}
    listens = _on(f"{_of('consul', service.cluster, cluster)}.grpc", ">", "0")
    constraints = [_consul(service.cluster, cluster), listens]
    return replace(parse(Task, usual, "a proxy"), constraints=constraints, **overrides)


def add_constraints(job: Job, group: Group, version: tuple[int, ...]) -> None:
    for constraint, gives_way in _implied(job, group, version):
        _require(group, constraint, gives_way=gives_way)
    for task in group.tasks:
        for service in (it for it in task.services if it.provider == "consul"):
            clusters = service.cluster, task.consul.cluster, group.consul.cluster
            _require(task, _consul(*clusters), gives_way=True)
    owners: list[Group | Task] = [group, *group.tasks]
    for owner in (it for it in owners if it.consul.partition):
        partition = f"{_of('consul', owner.consul.cluster)}.partition"
        _require(owner, _on(partition, "=", owner.consul.partition), gives_way=False)


def _implied(job: Job, group: Group, version: tuple[int, ...]) -> Iterator[tuple[Constraint, bool]]:
    """Each with whether it gives way to any constraint of the user's on that attribute."""
    for vault in (_of("vault", it.vault.cluster) for it in group.tasks if it.vault):
        least = "0.6.1" if vault == "vault" else "1.11.0"
        yield _on(f"{vault}.version", "semver", f">= {least}"), True
    for secret in (it for each in job.groups for task in each.tasks for it in task.secrets):
        yield _on(f"plugins.secrets.{secret.provider}.version", "is_set"), True
    if signals := {signal for task in group.tasks for signal in _signals(task)}:
        yield _on("os.signals", "set_contains", ",".join(sorted(signals))), False
    for service in (*group.services, *(it for task in group.tasks for it in task.services)):
        if service.provider == "nomad":
            yield _on("nomad.service_discovery", "=", "true"), False
            if service.checks:
                yield _on("nomad.version", "semver", ">= 1.4.0"), False
    for service in (it for it in group.services if it.provider == "consul"):
        yield _consul(service.cluster, group.consul.cluster), True
    if version >= (1, 8, 0) and any(it.mode == "bridge" for it in group.networks):
        for plugin in _BRIDGE_PLUGINS:
            yield _on(f"plugins.cni.version.{plugin}", "semver", ">= 0.4.0"), True
    sidecars = (it.sidecar for it in group.services if it.sidecar)
    transparent = any(it.transparent_proxy is not None for it in sidecars)
    if transparent:
        yield _on("plugins.cni.version.consul-cni", "semver", ">= 1.4.2"), True
    if transparent or any(task.schedule for task in group.tasks):
        yield _on("nomad.version", "semver", ">= 1.8.0-dev"), True


def _signals(task: Task) -> Iterator[str]:
    if task.kill_signal:
        yield task.kill_signal
    for block in (task.vault, *task.templates):
        if block and block.change_mode == "signal":
            yield block.change_signal.upper()


def _require(owner: Group | Task, new: Constraint, *, gives_way: bool) -> None:
    is_overridden = gives_way and any(it.attribute == new.attribute for it in owner.constraints)
    if new not in owner.constraints and not is_overridden:
        owner.constraints.append(new)
