"""The spec's nodes and jobs, as Nomad takes them."""

from allocheck.nomad.wire import Json
from allocheck.spec.errors import InputError
from allocheck.spec.jobs import Constraint, Group, JobSpec, Port, Reschedule, Task
from allocheck.spec.nodes import NodeSpec
from allocheck.spec.resources import usable_cores

NANOSECONDS = 10**9
_NODE_ID = "${node.unique.id}"
CONFIG_KEY = "allocheck"


def node_payload(node: NodeSpec, node_id: str, secret: str) -> Json:
    """Shaped as a Linux client's, with the forms of both older and newer releases."""
    reserved = node.reserved
    cores = [
        {"ID": core, "Grade": True, "BaseSpeed": node.core_mhz, "Disable": core in reserved.cores}
        for core in node.cores
    ]
    address = node.networks[0].address
    return {
        "ID": node_id,
        "SecretID": secret,
        "Name": node.name,
        "Datacenter": node.datacenter,
        "NodeClass": node.node_class,
        "Status": "ready",
        # A client lists its drivers among its attributes too, which puts them in its class.
        "Attributes": {**node.attributes, **{f"driver.{name}": "1" for name in node.drivers}},
        "Meta": dict(node.meta),
        "Drivers": {name: {"Detected": True, "Healthy": True} for name in node.drivers},
        "NodeResources": {
            "Cpu": {
                "CpuShares": len(node.cores) * node.core_mhz,
                "TotalCpuCores": len(node.cores),
                "ReservableCpuCores": sorted(usable_cores(node)),
            },
            "Processors": {
                "Topology": {
                    "Nodes": "\x00",  # bytes, which the server takes as text too
                    "Cores": cores,
                    "OverrideWitholdCompute": reserved.cpu_mhz,  # sic
                }
            },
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


def job_payload(job: JobSpec, namespace: str) -> Json:
    return {
        "ID": job.id,
        "Name": job.id,
        "Namespace": namespace,
        "Type": job.type,
        "Priority": job.priority,
        "Datacenters": job.datacenters,
        "Constraints": _constraints(job.constraints),
        "TaskGroups": [_group(job, group) for group in job.groups],
        # With no deployments, an update replaces everything at once.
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
        "EphemeralDisk": {"SizeMB": group.disk_mb},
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
        "Resources": {**cpu, "MemoryMB": task.memory_mb},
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
