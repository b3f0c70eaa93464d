"""Jobs and nodes without the fields that have no effect.

Two records that behave alike are equal in this form, so a target may store them in its own way.
"""

from allocheck.spec.model import (
    Disconnect,
    Group,
    Job,
    JobSpec,
    Node,
    Reschedule,
    Task,
    Update,
    replace,
)


def of_job(job: Job) -> Job:
    """The version is left out too, since a target numbers versions as it likes."""
    groups = tuple(_of_group(job, group) for group in job.groups)
    return replace(job, groups=groups, version=0, created=0, number=0)


def _of_group(job: JobSpec, group: Group) -> Group:
    retries = group.reschedule.enabled and not job.per_node
    return replace(
        group,
        tasks=tuple(replace(it, cpu_mhz=Task.cpu_mhz) if it.cores else it for it in group.tasks),
        ports=tuple(sorted(group.ports, key=lambda port: not port.static)),
        reschedule=group.reschedule if retries else Reschedule(),
        update=group.update if group.update.max_parallel else Update(),
        migrate_parallel=group.migrate_parallel if job.type == "service" else 1,
        disconnect=group.disconnect
        if group.disconnect.lost_after_s
        else Disconnect(stop_on_client_after_s=group.disconnect.stop_on_client_after_s),
    )


def of_node(node: Node) -> Node:
    """The drain, workloads, recorded ports and its collection have rules of their own."""
    speeds = node.core_speeds or (node.core_mhz,) * len(node.cores)
    pairs = sorted(zip(node.cores, speeds, strict=True))
    implied = {f"driver.{name}" for name in node.drivers}
    return replace(
        node,
        attributes={key: it for key, it in node.attributes.items() if key not in implied},
        cores=tuple(core for core, _ in pairs),
        core_speeds=tuple(mhz for _, mhz in pairs),
        core_mhz=0,
        total_mhz=node.total_mhz or sum(speeds),
        sockets=1,
        reserved=replace(node.reserved, cores=tuple(sorted(node.reserved.cores))),
        drivers=tuple(sorted(node.drivers)),
        id="",
        drain=None,
        workloads={},
        recorded_ports=(),
        host_volumes=tuple(sorted(node.host_volumes, key=lambda it: it.name)),
        csi_plugins=tuple(sorted(node.csi_plugins, key=lambda it: it.name)),
        collected=False,
    )
