"""What a server fills in when it takes a job. Fixed defaults are in fields.py; these depend on the
job's type, or on other fields."""

from allocheck.nomad.inputs.implied import add_constraints, add_proxies
from allocheck.nomad.to_nomad import NANOSECONDS
from allocheck.nomad.wire import Json

_UPDATE = {
    "MaxParallel": 1, "Canary": 0, "AutoPromote": False, "AutoRevert": False,
    "ProgressDeadline": 600 * NANOSECONDS,
}  # fmt: skip
_RESCHEDULE: dict[str, Json] = {
    "service": {
        "Unlimited": True, "Delay": 30 * NANOSECONDS, "DelayFunction": "exponential",
        "MaxDelay": 3600 * NANOSECONDS,
    },
    "batch": {"Attempts": 1, "Interval": 86400 * NANOSECONDS, "Delay": 5 * NANOSECONDS},
}  # fmt: skip


def fill_in(job: Json, version: tuple[int, ...]) -> None:
    job["ID"] = job["ID"] or job["Name"]
    job["Priority"] = job["Priority"] or 50
    job["Datacenters"] = job["Datacenters"] or ["*"]
    kind, of_job = job["Type"], job["Update"]
    deploys_anyway = kind == "service" or (kind == "system" and version >= (1, 11, 0))
    # A block of nothing but zeros is how a job opts out.
    deploys = deploys_anyway if of_job is None else any(of_job.values())
    for group in job["TaskGroups"]:
        if group["Count"] is None:
            group["Count"] = group["Scaling"]["Min"]
        if deploys or group["Update"] is not None:
            group["Update"] = _layered(_UPDATE, of_job, group["Update"])
        group["ReschedulePolicy"] = _layered(
            _RESCHEDULE.get(kind), job["Reschedule"], group["ReschedulePolicy"]
        )
        group["Migrate"] = _layered(job["Migrate"], group["Migrate"])
        add_proxies(group)
        for resources in (task["Resources"] for task in group["Tasks"]):
            unasked = {"CPU": 100 * (resources["Cores"] is None), "Cores": 0, "MemoryMB": 300}
            resources.update(_layered(unasked, resources))
        add_constraints(job, group, version)


def _layered(*layers: Json | None) -> Json:
    return {key: it for layer in layers for key, it in (layer or {}).items() if it is not None}
