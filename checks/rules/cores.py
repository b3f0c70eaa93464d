"""Each task holds exactly the cores that it asked for, alone."""

from collections.abc import Iterable, Iterator

from allocheck.checks.rules.base import Breach, node_rule, step_rule
from allocheck.checks.rules.exclusive import held_twice
from allocheck.checks.rules.step import Step
from allocheck.spec.allocation.resources import cores_of, usable_cores


@node_rule(
    "cores.as-asked",
    "A live task holds as many cores as it asks for, all of them usable cores of its node.",
    rank=3070,
    evidence="Docs, resources block: `cores`.",
)
def as_asked(step: Step) -> Iterator[Breach]:
    for name, allocs in step.live_by_node.items():
        usable = usable_cores(step.after.nodes[name])
        for alloc in allocs:
            given = {task.name: task.cores for task in alloc.grant.tasks}
            for task in alloc.ask.tasks:
                cores = given.get(task.name, ())
                if len(cores) != task.cores or not usable.issuperset(cores):
                    yield Breach(
                        f"task {task.name} of {alloc.address} holds {task.cores} of "
                        f"{_listed(usable)}",
                        f"it holds {_listed(cores)}",
                    )


@node_rule(
    "cores.exclusive",
    "No core is held by two live tasks.",
    rank=3120,
    evidence="Docs, resources block: `cores` are reserved for the task alone.",
    severity="critical",
)
def exclusive(step: Step) -> Iterator[Breach]:
    return held_twice(step, cores_of, lambda core: f"core {core}")


@step_rule(
    "cores.kept-in-place",
    "A task keeps its cores for as long as it lives.",
    rank=3040,
    only_if="changed",
    evidence="Changelog 1.10.1 lists an update in place that changed them as a bug (25705).",
    severity="critical",
)
def kept_in_place(step: Step) -> Iterator[Breach]:
    for old, new in step.changed:
        now = {task.name: task.cores for task in new.grant.tasks}
        for task in old.grant.tasks:
            if new.live and set(task.cores) != set(now.get(task.name, ())):
                expected = f"task {task.name} of {old.address} keeps {_listed(task.cores)}"
                yield Breach(expected, f"it now records {_listed(now.get(task.name, ()))}")


def _listed(cores: Iterable[int]) -> str:
    numbers = [str(core) for core in sorted(cores)]
    return f"core{'s' * (len(numbers) > 1)} {', '.join(numbers)}" if numbers else "no core"
