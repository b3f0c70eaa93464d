"""Playing scenarios on the reference, and damaging each step in every way."""

import random
from collections.abc import Callable, Iterator
from typing import NamedTuple

from allocheck.checks.judge import violations_in
from allocheck.checks.rules import UNSCORED_RULES
from allocheck.checks.rules.step import Step
from allocheck.fuzz.generator import generate
from allocheck.fuzz.generator.source import RandomSource
from allocheck.spec.allocation.status import status_of
from allocheck.spec.intake import why_no_op
from allocheck.spec.model import Cluster, replace
from allocheck.spec.preemption.elastic import accounts
from allocheck.spec.reference import scheduler
from allocheck.spec.reference.intake import effective
from allocheck.spec.rollouts import deployments
from allocheck.target import ALL_FEATURES, Feature
from benchmarks.sabotage.damage import KINDS
from benchmarks.sabotage.legality import fingerprint, is_legal

CIRCUMSTANCES = ("plain", "deployment", "drain", "disconnect", "burst", "preemption")
_FULL_NODES: frozenset[Feature] = frozenset({"preemption", "updates", "scaling", "batch", "system"})
# Scenarios take turns at these, so that each circumstance is met often: the features that they may
# have, and those that they must. With few, more jobs find a node, and nodes fill up.
_FEATURE_SETS: tuple[tuple[frozenset[Feature], tuple[Feature, ...]], ...] = (
    (ALL_FEATURES, ()),
    (ALL_FEATURES, ("canaries",)),
    (ALL_FEATURES, ("drains", "updates")),
    (ALL_FEATURES, ("disconnects", "updates")),
    (ALL_FEATURES, ("bursts", "updates")),
    (ALL_FEATURES, ("preemption", "updates")),
    (_FULL_NODES, ("preemption", "scaling")),
    (
        _FULL_NODES | {"bursts", "drains", "deployments"},
        ("preemption", "scaling", "bursts", "drains"),
    ),
)
# Of one kind in one set of circumstances, in a scenario. Else the plainest would drown the rest.
_MOST_ALIKE = 2


class Case(NamedTuple):
    kind: str
    circumstances: tuple[str, ...]
    rule: str | None  # the first that objects
    is_legal: bool
    scenario: int
    step: int


def sound_steps(seed: int, number: int) -> Iterator[Step]:
    clusters, (allowed, required) = [Cluster()], _FEATURE_SETS[number % len(_FEATURE_SETS)]
    for drawn in generate(RandomSource(seed, number), allowed, lambda: clusters[-1], required):
        if not why_no_op(before := clusters[-1], event := effective(before, drawn)):
            clusters.append(scheduler.step(before, event))
            yield Step(before, event, clusters[-1])


def consistent(after: Cluster) -> Cluster:
    """With all that is derived brought into line, so that only the damage can give it away."""
    counted = dict(after.deployments)
    for it in (each for each in after.deployments.values() if each.active):
        groups = {
            name: deployments.counted(rollout, deployments.members(after, it, name))
            for name, rollout in it.groups.items()
        }
        counted[it.id] = replace(it, groups=groups)
    statuses = {}
    for job in after.jobs.values():
        allocs = after.allocs_of(job.id)
        waits = job.id in after.blocked or any(it.follow_up_at_s is not None for it in allocs)
        statuses[job.id] = status_of(after, job, waits)
    derived = {"deployments": counted, "statuses": statuses, "accounts": accounts(after)}
    return replace(after, **derived)


def cases(
    seed: int, number: int, on_miss: Callable[[str, Step, Step], None] | None = None
) -> list[Case]:
    alike: dict[tuple[str, tuple[str, ...]], list[tuple[int, Step, Cluster]]] = {}
    chance = random.Random(f"{seed} {number}")
    for index, step in enumerate(sound_steps(seed, number)):
        for kind, damage in KINDS.items():
            if ways := list(damage(step)):
                after, job_id = chance.choice(ways)
                alike.setdefault((kind, circumstances(step, job_id)), []).append(
                    (index, step, after)
                )
    found = []
    for (kind, where), ways in alike.items():
        for index, step, after in chance.sample(ways, min(len(ways), _MOST_ALIKE)):
            if fingerprint(after) != fingerprint(step.after):
                wrong = Step(step.before, step.event, consistent(after))
                # The reference may take any node that fits, so scores are left out.
                first = next(violations_in(wrong, index, UNSCORED_RULES), None)
                legal = first is None and is_legal(step, wrong.after)
                found.append(Case(kind, where, first and first.rule, legal, number, index))
                if first is None and not legal and on_miss:
                    on_miss(kind, step, wrong)
    return found


def circumstances(step: Step, job_id: str | None) -> tuple[str, ...]:
    """All that apply to the job, or else to the cluster, on either side of the step."""
    sides = (step.before, step.after)
    allocs = [it for side in sides for it in side.allocs.values() if job_id in (None, it.job.id)]
    nodes = [
        side.nodes[it.node] for side in sides for it in allocs if it.holds and it.node in side.nodes
    ]
    rollouts = [
        it for side in sides for it in side.deployments.values() if job_id in (None, it.job)
    ]
    victims = {victim for it in step.placed for victim in it.victims}
    applies = {
        "deployment": any(it.active or it.status == "failed" for it in rollouts),
        "drain": any(it.drain for it in nodes),
        "disconnect": any(it.status == "disconnected" for it in nodes),
        "burst": step.is_burst,
        "preemption": any(it.id in victims or victims.intersection(it.victims) for it in allocs),
    }
    return tuple(name for name, it in applies.items() if it) or ("plain",)
