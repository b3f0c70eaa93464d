"""The answer to a dry run."""

from typing import Any

from msgspec import field

from allocheck.nomad.records.base import Record
from allocheck.spec.model.metrics import Planned

_RESTARTS = "forces create/destroy update"
_COUNTS = {
    "create": "create", "destroy": "destroy", "ignore": "ignore", "canary": "canary",
    "in_place": "in-place update", "destructive": "create/destroy update",
}  # fmt: skip


class TaskDiff(Record):
    name: str
    type: str
    annotations: list[str]


class GroupDiff(Record):
    name: str
    updates: dict[str, int]
    tasks: list[TaskDiff]


class Plan(Record):
    failures: dict[str, Any] = field(name="FailedTGAllocs")
    groups: list[GroupDiff] = field(name="Diff.TaskGroups")


def read_planned(plan: Plan) -> dict[str, Planned]:
    """As `nomad job plan` prints it."""
    return {
        group.name: Planned(
            **{name: group.updates.get(it, 0) for name, it in _COUNTS.items()},
            restarts={
                it.name: _RESTARTS in it.annotations for it in group.tasks if it.type == "Edited"
            },
        )
        for group in plan.groups
    }
