"""The answer to a dry run."""

from typing import Any

from msgspec import field

from allocheck.nomad.records.base import Record, Stored
from allocheck.spec.model.metrics import Planned

_RESTARTS = "forces create/destroy update"
_FORCES = {"forces create": "create", "forces destroy": "destroy"}
_COUNTS = {
    "create": "create", "destroy": "destroy", "ignore": "ignore", "canary": "canary",
    "in_place": "in-place update", "destructive": "create/destroy update",
}  # fmt: skip


class Diff(Record):
    """Of a task, or of a field."""

    name: str
    type: str
    annotations: list[str]


class GroupDiff(Record):
    name: str
    updates: dict[str, float]  # a count that has gone below 0 wraps round, beyond our integers
    fields: list[Diff]
    tasks: list[Diff]


class Updates(Record):
    preemptions: int


class Plan(Record):
    failures: dict[str, Any] = field(name="FailedTGAllocs")
    groups: list[GroupDiff] = field(name="Diff.TaskGroups")
    updates: dict[str, Updates] = field(name="Annotations.DesiredTGUpdates")
    victims: list[Stored] = field(name="Annotations.PreemptedAllocs")


def read_planned(plan: Plan) -> dict[str, Planned]:
    """As `nomad job plan` prints it."""
    return {
        group.name: Planned(
            **{name: int(group.updates.get(it, 0)) for name, it in _COUNTS.items()},
            restarts={
                it.name: _RESTARTS in it.annotations for it in group.tasks if it.type == "Edited"
            },
            forces=_forces(group),
            preemptions=plan.updates.get(group.name, Updates(0)).preemptions,
            victims=tuple(it.id for it in plan.victims),
        )
        for group in plan.groups
    }


def _forces(group: GroupDiff) -> dict[str, str]:
    diffs = [("", it) for it in group.fields if it.name == "Count"]
    diffs += [(it.name, it) for it in group.tasks]
    return {key: _FORCES[it] for key, own in diffs for it in own.annotations if it in _FORCES}
