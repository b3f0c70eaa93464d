"""What a job asks for without saying so: proxies for its services, and nodes that can run it."""

from collections.abc import Iterator

from allocheck.nomad.inputs.fields import TASK
from allocheck.nomad.inputs.shapes import shaped
from allocheck.nomad.wire import Json

_Term = tuple[str, str, str]  # an attribute, an operator and a value
_CONSUL: _Term = ("consul.version", "semver", ">= 1.8.0")
_BRIDGE_PLUGINS = ("bridge", "firewall", "host-local", "loopback", "portmap")


def add_proxies(group: Json) -> None:
    """A task for each Connect sidecar or gateway, and the ports that they listen on."""
    drivers = {task["Driver"] for task in group["Tasks"]}
    driver = "podman" if "podman" in drivers and "docker" not in drivers else "docker"
    for service in group["Services"]:
        connect, name = service["Connect"], service["Name"]
        if not (connect and (role := _role(connect))):
            continue
        if all(task["Kind"] != f"connect-{role}:{name}" for task in group["Tasks"]):
            group["Tasks"].append(_proxy(role, name, driver, connect["SidecarTask"]))
        for network in group["Networks"][:1]:
            known = {port["Label"] for port in network["DynamicPorts"]}
            network["DynamicPorts"] += [
                {"Label": label, "Value": 0, "HostNetwork": "default"}
                for label in _ports(role, service)
                if label not in known
            ]


def _role(connect: Json) -> str | None:
    if connect["SidecarService"]:
        return "proxy"
    kinds = (connect["Gateway"] or {}).items()
    return next((kind.lower() for kind, block in kinds if block is not None), None)


def _ports(role: str, service: Json) -> Iterator[str]:
    own = f"connect-{role}-{service['Name']}"
    if role == "proxy":
        yield service["Connect"]["SidecarService"]["Port"] or own
        for number, check in enumerate(service["Checks"]):
            exposed = check["Expose"] and check["Type"].lower() in ("http", "grpc")
            if exposed and not check["PortLabel"]:  # a server ends the label with a hash
                yield f"svc_{service['Name']}_ck_{number}"
    elif role == "mesh":
        yield f"{own}-lan"
    elif role == "terminating" and not service["PortLabel"]:
        yield own


def _proxy(role: str, service: str, driver: str, overrides: Json) -> Json:
    task = {
        "Name": f"connect-{role}-{service}",
        "Driver": driver,
        "Lifecycle": {"Hook": "prestart", "Sidecar": True} if role == "proxy" else None,
        "Constraints": [_constraint(it) for it in (_CONSUL, ("consul.grpc", ">", "0"))],
        **{key: value for key, value in overrides.items() if value},
        "Kind": f"connect-{role}:{service}",
    }
    proxy: Json = shaped(TASK, task, "a proxy")
    if overrides["Resources"] is None:
        proxy["Resources"].update(CPU=250, MemoryMB=128)
    return proxy


def add_constraints(job: Json, group: Json, version: tuple[int, ...]) -> None:
    for term, yields in _terms(job, group, version):
        _require(group, term, yields=yields)
    for task in group["Tasks"]:
        if any(service["Provider"] == "consul" for service in task["Services"]):
            _require(task, _CONSUL, yields=True)


def _terms(job: Json, group: Json, version: tuple[int, ...]) -> Iterator[tuple[_Term, bool]]:
    """Each with whether it yields to any constraint of the user's on that attribute."""
    tasks = group["Tasks"]
    if any(task["Vault"] for task in tasks):
        yield ("vault.version", "semver", ">= 0.6.1"), True
    for task in (task for each in job["TaskGroups"] for task in each["Tasks"]):
        for secret in task["Secrets"]:
            yield (f"plugins.secrets.{secret['Provider']}.version", "is_set", ""), True
    if signals := {signal for task in tasks for signal in _signals(task)}:
        yield ("os.signals", "set_contains", ",".join(sorted(signals))), False
    for service in (it for owner in (group, *tasks) for it in owner["Services"]):
        if service["Provider"] == "nomad":
            yield ("nomad.service_discovery", "=", "true"), False
            if service["Checks"]:
                yield ("nomad.version", "semver", ">= 1.4.0"), False
    if any(service["Provider"] == "consul" for service in group["Services"]):
        yield _CONSUL, True
    if version >= (1, 8, 0) and any(it["Mode"] == "bridge" for it in group["Networks"]):
        for plugin in _BRIDGE_PLUGINS:
            yield (f"plugins.cni.version.{plugin}", "semver", ">= 0.4.0"), True
    sidecars = (it["Connect"]["SidecarService"] for it in group["Services"] if it["Connect"])
    transparent = any(it and it["Proxy"]["TransparentProxy"] is not None for it in sidecars)
    if transparent:
        yield ("plugins.cni.version.consul-cni", "semver", ">= 1.4.2"), True
    if transparent or any(task["Schedule"] for task in tasks):
        yield ("nomad.version", "semver", ">= 1.8.0-dev"), True


def _signals(task: Json) -> Iterator[str]:
    yield from filter(None, [task["KillSignal"]])
    for block in filter(None, (task["Vault"], *task["Templates"])):
        if block["ChangeMode"] == "signal":
            yield block["ChangeSignal"].upper()


def _require(owner: Json, term: _Term, *, yields: bool) -> None:
    new, present = _constraint(term), owner["Constraints"]
    if new not in present and not (
        yields and any(it["LTarget"] == new["LTarget"] for it in present)
    ):
        present.append(new)


def _constraint(term: _Term) -> Json:
    return {"LTarget": f"${{attr.{term[0]}}}", "Operand": term[1], "RTarget": term[2]}
