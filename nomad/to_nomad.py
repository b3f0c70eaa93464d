"""The spec's nodes and jobs, as Nomad takes them."""

import re

from allocheck.errors import InputError
from allocheck.nomad.wire import Json
from allocheck.spec.allocation.resources import usable_cores
from allocheck.spec.model import (
    Affinity,
    Constraint,
    Device,
    Disconnect,
    Group,
    JobSpec,
    NodeSpec,
    Port,
    Reschedule,
    Spread,
    Task,
    Update,
    split_id,
)

NANOSECONDS = 10**9
_NODE_ID = "${node.unique.id}"
CONFIG_KEY = "allocheck"


def node_payload(node: NodeSpec, node_id: str, secret: str, status: str = "ready") -> Json:
    """Shaped as a Linux client's, with the forms of both older and newer releases."""
    reserved = node.reserved
    speeds = node.core_speeds or (node.core_mhz,) * len(node.cores)
    cores = [
        {
            "ID": core,
            "SocketID": index % node.sockets,
            "NodeID": index % node.sockets,
            "Grade": mhz == max(speeds),  # true for a performance core
            "BaseSpeed": mhz,
            "Disable": core in reserved.cores,
        }
        for index, (core, mhz) in enumerate(zip(node.cores, speeds, strict=True))
    ]
    address = node.networks[0].address
    return {
        "ID": node_id,
        "SecretID": secret,
        "Name": node.name,
        "Datacenter": node.datacenter,
        "NodeClass": node.node_class,
        "NodePool": node.pool,
        "Status": status,
        # A client lists its drivers among its attributes too, which puts them in its class.
        "Attributes": {**node.attributes, **{f"driver.{name}": "1" for name in node.drivers}},
        "Meta": dict(node.meta),
        "Drivers": {name: {"Detected": True, "Healthy": True} for name in node.drivers},
        "NodeResources": {
            "Cpu": {
                "CpuShares": node.total_mhz or sum(speeds),
                "TotalCpuCores": len(node.cores),
                "ReservableCpuCores": sorted(usable_cores(node)),
            },
            "Processors": {
                "Topology": {
                    # Bytes, which the server takes as text too.
                    "Nodes": "".join(map(chr, range(min(node.sockets, 128)))),
                    "OverrideTotalCompute": node.total_mhz,
                    "Cores": cores,
                    "OverrideWitholdCompute": reserved.cpu_mhz,  # sic
                }
            },
            "Devices": [_device(device) for device in node.devices],
            "Memory": {"MemoryMB": node.memory_mb},
            "Disk": {"DiskMB": node.disk_mb},
            "MinDynamicPort": node.dynamic_ports[0],
            "MaxDynamicPort": node.dynamic_ports[1],
            "Networks": [
                {"Mode": "bridge"},
                {
                    "Mode": "host",
                    "Device": "eth0",
                    "IP": address,
                    "CIDR": f"{address}/32",
                    "MBits": 1000,
                },
            ],
            "NodeNetworks": [
                {
                    "Mode": "host",
                    "Device": f"eth{index}",
                    "Addresses": [
                        {
                            "Family": "ipv4",
                            "Alias": network.name,
                            "Address": network.address,
                            "ReservedPorts": _port_list(network.reserved_ports),
                        }
                    ],
                }
                for index, network in enumerate(node.networks)
            ],
        },
        "ReservedResources": {
            "Cpu": {"CpuShares": reserved.cpu_mhz, "ReservedCpuCores": list(reserved.cores)},
            "Memory": {"MemoryMB": reserved.memory_mb},
            "Disk": {"DiskMB": reserved.disk_mb},
            "Networks": {"ReservedHostPorts": _port_list(reserved.ports)},
        },
    }


def _device(device: Device) -> Json:
    return {
        "Vendor": device.vendor,
        "Type": device.type,
        "Name": device.model,
        "Instances": [{"ID": it, "Healthy": it not in device.unhealthy} for it in device.instances],
        "Attributes": {
            key: {"Int": int(value)} if re.fullmatch("[0-9]{1,18}", value) else {"String": value}
            for key, value in device.attributes
        },
    }


def namespace_of(job_id: str, base: str) -> str:
    """A scenario has its own namespace, `base`, and its others are named after that."""
    namespace = split_id(job_id)[0]
    if namespace == "default":
        return base
    return namespace if base == "default" else f"{base}-{namespace}"


def job_payload(job: JobSpec, base: str) -> Json:
    name = split_id(job.id)[1]
    return {
        "ID": name,
        "Name": name,
        "Namespace": namespace_of(job.id, base),
        "Type": job.type,
        "Priority": job.priority,
        "AllAtOnce": job.all_at_once,
        "Datacenters": job.datacenters,
        "NodePool": job.pool,
        "Constraints": _constraints(job.constraints),
        **_preferences(job.affinities, job.spreads),
        "TaskGroups": [_group(job, group) for group in job.groups],
        # Unless a group says otherwise there is no deployment, and all is replaced at once.
        "Update": {"MaxParallel": 0} if job.type in ("service", "system") else None,
    }


def _group(job: JobSpec, group: Group) -> Json:
    network = {
        "Mode": "host",
        "ReservedPorts": [_port(port) for port in group.ports if port.static],
        "DynamicPorts": [_port(port) for port in group.ports if not port.static],
    }
    return {
        "Name": group.name,
        "Count": group.count,
        "Constraints": _constraints(group.constraints),
        "EphemeralDisk": {"SizeMB": group.disk_mb, "Sticky": group.sticky},
        "Update": _update(group.update) if group.update.max_parallel else None,
        "Migrate": {"MaxParallel": group.migrate_parallel} if job.type == "service" else None,
        **_disconnect(group.disconnect),
        **_preferences(group.affinities, group.spreads),
        "Networks": [network] if group.ports else None,
        "ReschedulePolicy": None if job.per_node else _reschedule(group.reschedule),
        "Tasks": [_task(task) for task in group.tasks],
    }


def _task(task: Task) -> Json:
    cpu = {"Cores": task.cores} if task.cores else {"CPU": task.cpu_mhz}
    hook, _, sidecar = task.lifecycle.partition("-")
    return {
        "Name": task.name,
        "Driver": task.driver,
        "Config": {CONFIG_KEY: task.config},
        "Constraints": _constraints(task.constraints),
        "KillTimeout": task.kill_timeout_s * NANOSECONDS,
        "Lifecycle": None if hook == "main" else {"Hook": hook, "Sidecar": bool(sidecar)},
        "LogConfig": {"MaxFiles": 1, "MaxFileSizeMB": 1},  # logs must fit the group's disk
        "Affinities": _preferences(task.affinities, ())["Affinities"],
        "Resources": {
            **cpu,
            "MemoryMB": task.memory_mb,
            "MemoryMaxMB": task.memory_max_mb,
            "Devices": [
                {"Name": ask.name, "Count": ask.count, "Constraints": _constraints(ask.constraints)}
                for ask in task.devices
            ],
        },
    }


def _update(policy: Update) -> Json:
    return {
        "MaxParallel": policy.max_parallel,
        "Canary": policy.canary,
        "AutoPromote": policy.auto_promote,
        "AutoRevert": policy.auto_revert,
        "ProgressDeadline": policy.progress_deadline_s * NANOSECONDS,
        # Only clients use these, but they must lie below the progress deadline.
        "HealthyDeadline": NANOSECONDS,
        "MinHealthyTime": 0,
    }


def _disconnect(policy: Disconnect) -> Json:
    """The block of 1.8 and later. For older releases, see `for_release`."""
    if not policy.lost_after_s:
        return {}
    terms = {"Replace": policy.replace, "Reconcile": policy.reconcile}
    return {"Disconnect": {"LostAfter": policy.lost_after_s * NANOSECONDS, **terms}}


def for_release(payload: Json, version: tuple[int, ...]) -> Json:
    """A job as a release before 1.8 takes it."""
    for group in payload["TaskGroups"] if version < (1, 8, 0) else ():
        if policy := group.pop("Disconnect", None):
            group["MaxClientDisconnect"] = policy["LostAfter"]
    return payload


def _preferences(affinities: tuple[Affinity, ...], spreads: tuple[Spread, ...]) -> Json:
    wishes = zip(_constraints(affinities), affinities, strict=True)
    return {
        "Affinities": [{**wish, "Weight": each.weight} for wish, each in wishes],
        "Spreads": [
            {
                "Attribute": each.attribute,
                "Weight": each.weight,
                "SpreadTarget": [{"Value": it.value, "Percent": it.percent} for it in each.targets],
            }
            for each in spreads
        ],
    }


def _port(port: Port) -> Json:
    return {
        "Label": port.label,
        "Value": port.static,
        "HostNetwork": port.network,
        "IgnoreCollision": port.ignore_collision,
    }


def _reschedule(policy: Reschedule) -> Json:
    return {
        "Attempts": policy.attempts,
        "Unlimited": policy.unlimited,
        "Interval": policy.interval_s * NANOSECONDS,
        "Delay": policy.delay_s * NANOSECONDS,
        "DelayFunction": policy.delay_function,
        "MaxDelay": policy.max_delay_s * NANOSECONDS,
    }


def _constraints(constraints: tuple[Constraint, ...]) -> list[Json]:
    for each in constraints:
        if _NODE_ID in (each.attribute, each.value) and each.operator != "distinct_property":
            raise InputError(f"{_NODE_ID}: a real server's IDs are generated; use the node's name")
    return [
        {"LTarget": c.attribute, "Operand": c.operator, "RTarget": c.value} for c in constraints
    ]


def _port_list(ports: tuple[int, ...]) -> str:
    return ",".join(map(str, ports))
