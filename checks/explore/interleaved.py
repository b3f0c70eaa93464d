"""The model with two schedulers, which plan on stale snapshots, as Nomad's do.

An applier commits their plans node by node, and events arrive at any moment. This checks the
reference alone, since the implementation has one scheduler.
"""

from collections.abc import Collection, Hashable, Iterator
from dataclasses import dataclass, replace
from functools import partial, reduce

from allocheck.checks.explore.profiles import Profile
from allocheck.checks.explore.search import Action, Path, Transition, every_outcome
from allocheck.checks.explore.symmetry import Keys
from allocheck.checks.judge import violations_in
from allocheck.checks.rules import RULES
from allocheck.checks.rules.step import Step
from allocheck.spec.intake import effect
from allocheck.spec.model import Alloc, Cluster
from allocheck.spec.model import events as ev
from allocheck.spec.reference.commit import commit, enqueue
from allocheck.spec.reference.intake import take_in
from allocheck.spec.reference.plan import Plan
from allocheck.spec.reference.propose import propose

SCHEDULERS = 2
# Every rule about a state, or a state at rest, must survive. Of those about a step, these must
# hold for each commit; the applier does not check the others again.
SURVIVING_STEP_RULES = ("ports.kept-in-place", "cores.kept-in-place", "constraints.ready-node")


@dataclass(frozen=True)
class World:
    cluster: Cluster
    plans: tuple[Plan, ...] = ()
    # Jobs for which capacity was freed while their plan was in flight. If it ends up blocked,
    # it has missed that wake-up, so it is evaluated again.
    overtaken: frozenset[str] = frozenset()


class Interleaved:
    def __init__(
        self,
        profile: Profile,
        keys: Keys,
        step_rules: Collection[str] = SURVIVING_STEP_RULES,
        *,
        skipped: Collection[str] = (),
    ) -> None:
        self._profile, self._keys = profile, keys
        rules = [it for it in RULES if it.id not in skipped]
        self._rules_in_flight = [it for it in rules if it.scope == "state" or it.id in step_rules]
        self._rules_at_rest = [it for it in rules if it.scope != "step" or it.id in step_rules]

    def start(self) -> tuple[World, Path]:
        setup = self._profile.setup()
        return World(reduce(take_in, setup, Cluster())), tuple(map(Action, setup))

    def key(self, state: World) -> Hashable:
        planned: dict[str, list[Alloc]] = {}
        for alloc in (each for plan in state.plans for each in plan.allocs.values()):
            planned.setdefault(alloc.id, []).append(alloc)
        in_flight = frozenset((plan.job_id, frozenset(plan.unplaced)) for plan in state.plans)
        return self._keys.of(state.cluster, planned), in_flight, state.overtaken

    def transitions(
        self, state: World, path: Path, *, outside: bool
    ) -> Iterator[Transition[World]]:
        for action, after in self._successors(state, outside):
            at_rest = not (after.plans or after.cluster.queue)
            rules = self._rules_at_rest if at_rest else self._rules_in_flight
            # To the rules, a scheduler's move is a step in which nothing happens from outside.
            event = ev.Wait(0) if isinstance(action.event, str) else action.event
            step = Step(state.cluster, event, after.cluster)
            violations = list(violations_in(step, len(path), rules, focused=True))
            yield Transition(action, after, violations)

    def _successors(self, world: World, outside: bool) -> Iterator[tuple[Action, World]]:
        cluster, busy = world.cluster, frozenset(plan.job_id for plan in world.plans)
        for plan in world.plans:
            after = commit(cluster, plan)
            if plan.unplaced and plan.job_id in world.overtaken:
                after = enqueue(after, {plan.job_id})
            others = tuple(each for each in world.plans if each is not plan)
            action = Action(f"the applier takes the plan for {plan.job_id}", inevitable=True)
            yield action, World(after, others, world.overtaken - {plan.job_id})
        for job_id in cluster.queue if len(world.plans) < SCHEDULERS else ():
            if job_id not in busy:  # a job has one evaluation at a time
                rest = replace(cluster, queue=tuple(it for it in cluster.queue if it != job_id))
                for plan, choices in every_outcome(partial(propose, rest, job_id)):
                    action = Action(f"a scheduler plans for {job_id}", choices, inevitable=True)
                    yield action, World(rest, (*world.plans, plan), world.overtaken)
        for event, inevitable in self._profile.events_on(cluster, outside=outside):
            overtaken = busy if effect(cluster, event).frees else world.overtaken
            action = Action(event, inevitable=inevitable)
            yield action, World(take_in(cluster, event), world.plans, overtaken)
