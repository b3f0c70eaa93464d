"""The state machine: a rule for each kind of event, and allocheck's rules as its invariant.

A rule only applies the event that it is given. All that is drawn is in its argument, so the steps
that Hypothesis prints are the whole scenario.
"""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from typing import Any, ClassVar

import hypothesis
from hypothesis import Phase, stateful

from allocheck.checks.findings import provenance_of
from allocheck.checks.judge import Judge
from allocheck.checks.rules import rule_of
from allocheck.checks.targets.choice import TargetChoice, adapter_of
from allocheck.errors import Counterexample
from allocheck.fuzz.engines.play import Play
from allocheck.fuzz.generator import events as moves
from allocheck.fuzz.generator.actions import ACTIONS
from allocheck.fuzz.generator.events import DrawEvent
from allocheck.fuzz.stateful import strategies
from allocheck.fuzz.stateful.pasting import Drawn, unwrapped
from allocheck.fuzz.stateful.strategies import Draws, events_of
from allocheck.spec.model import Cluster
from allocheck.spec.model import events as ev
from allocheck.target import Feature
from allocheck.triage.baseline import Baseline
from allocheck.triage.hits import Hit, hits_in
from allocheck.triage.known import is_known

_USUAL_STEPS = 50


def useful_phases(settings: hypothesis.settings) -> list[Phase]:
    """`explain` would point at lines of our rules, and triple the time to shrink. `target` would
    spend half of the examples on varying one run, and catches fewer planted faults."""
    return [it for it in settings.phases if it not in (Phase.explain, Phase.target)]


class ClusterMachine(stateful.RuleBasedStateMachine):
    """The bundles hold names. A subclass's own rules may use those, and `apply`, `cluster` and
    `adapter`."""

    nodes, jobs, allocations = strategies.NODES, strategies.JOBS, strategies.ALLOCATIONS
    choice: ClassVar[TargetChoice] = TargetChoice()
    baseline: ClassVar[Baseline] = Baseline()

    def __init__(
        self, judge: Judge | None = None, always: frozenset[Feature] = frozenset()
    ) -> None:
        super().__init__()
        self._judge = judge or self.choice.open()
        self._play, self._breaches_seen = Play(self._judge), 0
        self._taken = Counter[DrawEvent]()
        self._turns_a_weight = hypothesis.settings().stateful_step_count / _USUAL_STEPS
        self.draws = Draws(self._play.look, self._judge.target.features, always)

    def __init_subclass__(cls) -> None:
        usual = cls.TestCase.settings
        cls.TestCase.settings = hypothesis.settings(usual, phases=useful_phases(usual))

    @property
    def cluster(self) -> Cluster:
        return self._play.run.clusters[-1]

    @property
    def adapter(self) -> Any:
        return adapter_of(self._judge.target)

    def apply(self, event: ev.Event | Drawn) -> None:
        self._play.apply(unwrapped(event))

    @stateful.initialize(target=nodes, events=strategies.openings())
    def start(self, events: Sequence[ev.Event]) -> Any:
        """The first nodes, settings and jobs."""
        for event in events:
            self.apply(event)
        added = (it for it in events if isinstance(it, ev.AddNode))
        return stateful.multiple(*(it.node.name for it in added))

    def _has_jobs(self) -> bool:
        return bool(self.draws.look().jobs)

    @stateful.precondition(_has_jobs)
    @stateful.rule(target=jobs, name=strategies.job_ids())
    def pick_job(self, name: str) -> str:
        return name

    def _has_allocations(self) -> bool:
        return bool(moves.live(self.draws.look()))

    # Were the rules that place to fill the bundle, a pasted test would depend on how many they do.
    @stateful.precondition(_has_allocations)
    @stateful.rule(target=allocations, name=strategies.live_allocations())
    def pick_allocation(self, name: str) -> str:
        return name

    @stateful.rule()
    def stay_at_rest(self) -> None:
        """Hypothesis needs some rule to take, even where no event can happen."""

    @stateful.invariant()
    def keeps_every_rule(self) -> None:
        __tracebackhide__ = True
        for hit in self._new_hits():
            if not is_known(hit, self.baseline, lambda: closing(self.choice.open())):
                breach = hit.finding.violation
                lines = [f"{breach.rule}: {rule_of(breach.rule).statement}"]
                lines += [f"Expected: {breach.expected}", f"Observed: {breach.observed}"]
                raise Counterexample("\n".join([*lines, *hit.finding.traceback]))

    def _new_hits(self) -> list[Hit]:
        run, seen = self._play.run, self._breaches_seen
        self._breaches_seen = len(run.violations) + len(run.later)
        if seen == self._breaches_seen:
            return []
        provenance = provenance_of(self.choice, "hypothesis", 0)
        return list(hits_in(run, self._judge.target, provenance))

    def teardown(self) -> None:
        self._aim()
        self._judge.close()

    def _aim(self) -> None:
        if hypothesis.currently_in_test_context():
            hypothesis.target(len(self._play.run.witnesses), label="witnesses reached")


def _applied(machine: ClusterMachine, drawn: ev.Event | Drawn) -> Any:
    """Gives the name of the node or job that the event adds, for its bundle."""
    machine.apply(event := unwrapped(drawn))
    if isinstance(event, ev.AddNode):
        return event.node.name
    return event.job.id if isinstance(event, ev.RunJob) else None


def _rule_for(function: DrawEvent) -> Any:
    actions = [it for it in ACTIONS if it.draw is function]
    adds: dict[DrawEvent, Any] = {moves.add_node: strategies.NODES, moves.run_job: strategies.JOBS}

    def can_happen(machine: ClusterMachine) -> bool:
        # Hypothesis picks among rules evenly, so an action's weight is how often it may be taken.
        weight = sum(it.weight for it in actions if machine.draws.allows(it.needs))
        has_turns = machine._taken[function] < weight * machine._turns_a_weight
        return has_turns and bool(machine.draws.sample(function))

    def take(machine: ClusterMachine, event: ev.Event | Drawn) -> Any:
        machine._taken[function] += 1
        name = _applied(machine, event)
        return name if function in adds else None

    take.__name__ = take.__qualname__ = function.__name__
    targets = (adds[function],) if function in adds else ()
    rule = stateful.rule(targets=targets, event=events_of(function))
    return stateful.precondition(can_happen)(rule(take))


for _function in dict.fromkeys(action.draw for action in ACTIONS):
    setattr(ClusterMachine, _function.__name__, _rule_for(_function))


def machine_for(choice: TargetChoice, baseline: Baseline) -> type[ClusterMachine]:
    """Its name keeps its examples apart from another target's in Hypothesis's database."""
    words = (choice.factory or "-".join(choice.faults) or "implementation").rpartition(":")[2]
    name = "".join(it[:1].upper() + it[1:] for it in re.findall("[A-Za-z0-9]+", words))
    return type(f"{name}Machine", (ClusterMachine,), {"choice": choice, "baseline": baseline})
