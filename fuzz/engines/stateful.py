"""The Hypothesis engine: a state machine with a rule for each action, and the judge as invariant.

Hypothesis generates, and allocheck's shrinker shrinks: it works on events rather than on draws,
and copes with a target that answers at random, which Hypothesis would reject as flaky.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import hypothesis
from hypothesis import stateful, strategies

from allocheck.checks.judge import Judge, Run
from allocheck.errors import TargetError
from allocheck.fuzz.engines.play import Play
from allocheck.fuzz.generator import next_event, opening
from allocheck.fuzz.generator.actions import ACTIONS, Action
from allocheck.fuzz.generator.features import swarm
from allocheck.fuzz.generator.jobs import JobDraw
from allocheck.fuzz.generator.source import ByteSource, Source
from allocheck.target import Feature

_STEPS = 50
_EVENT_FEATURES = frozenset(action.needs for action in ACTIONS if action.needs)
_CHOICES = strategies.binary(min_size=24, max_size=24)


class _Leave(BaseException):
    """Leaves Hypothesis at once. An ordinary exception would be replayed, and then reported."""


@contextmanager
def _leaving_at_a_mishap() -> Iterator[None]:
    """A server that hangs once would not hang in the replay, which Hypothesis calls flaky."""
    try:
        yield
    except TargetError as error:
        raise _Leave from error


class _HypothesisSource(Source):
    """Asks Hypothesis for a few choices at a time: a draw costs more than most events do."""

    def __init__(self, data: strategies.DataObject) -> None:
        self._data, self._bytes = data, ByteSource(b"")

    def below(self, bound: int) -> int:
        if self._bytes.exhausted:
            self._bytes = ByteSource(self._data.draw(_CHOICES))
        return self._bytes.below(bound)


class ClusterMachine(stateful.RuleBasedStateMachine):
    """By itself, it fails at the first violation. Given `on_run`, it never fails: it hands over
    each finished run, violations and all, and `on_run` says whether to go on."""

    def __init__(
        self,
        judge: Judge,
        on_run: Callable[[Run], bool] | None = None,
        always: frozenset[Feature] = frozenset(),
    ) -> None:
        super().__init__()
        self._judge, self._on_run, self._always = judge, on_run, always

    @stateful.initialize(data=strategies.data())
    def open_cluster(self, data: strategies.DataObject) -> None:
        with _leaving_at_a_mishap():
            self.play, source = Play(self._judge), _HypothesisSource(data)
            supported = self._judge.target.features
            # Hypothesis switches rules off at random itself. Doing so twice would starve them.
            features = swarm(source, supported, self._always) | (supported & _EVENT_FEATURES)
            self.draw = JobDraw(source, features)
            for event in opening(self.draw, self.play.look):
                self.play.apply(event)

    @stateful.invariant()
    def keeps_every_rule(self) -> None:
        if self.play.run.violations and not self._on_run:
            raise AssertionError(self.play.run.violations[0])

    def teardown(self) -> None:
        if self._on_run and hasattr(self, "play") and not self._on_run(self.play.run):
            raise _Leave


def _rule_for(action: Action, name: str) -> Any:
    def take(machine: ClusterMachine) -> None:
        if event := next_event(action, machine.draw, machine.play.look()):
            with _leaving_at_a_mishap():
                machine.play.apply(event)

    take.__name__ = take.__qualname__ = name
    enabled = stateful.precondition(lambda machine: machine.draw.allows(action.needs))
    return enabled(stateful.rule()(take))


# Hypothesis picks among rules evenly, so an action gets its weight by being there several times.
for _action in ACTIONS:
    for _copy in range(1 + _action.weight // 3):
        if hasattr(ClusterMachine, _name := _action.draw.__name__):
            _name += f"_{_copy}_{_action.needs}".replace("-", "_")
        setattr(ClusterMachine, _name, _rule_for(_action, _name))


def run_machine(
    judge: Judge,
    seed: int,
    examples: int,
    on_run: Callable[[Run], bool],
    always: frozenset[Feature] = frozenset(),
) -> None:
    settings = hypothesis.settings(
        max_examples=examples,
        stateful_step_count=_STEPS,
        phases=[hypothesis.Phase.generate],
        database=None,
        deadline=None,
        derandomize=False,
        suppress_health_check=list(hypothesis.HealthCheck),
        verbosity=hypothesis.Verbosity.quiet,
    )
    machine: Any = hypothesis.seed(seed)(lambda: ClusterMachine(judge, on_run, always))
    try:
        stateful.run_state_machine_as_test(machine, settings=settings)
    except _Leave as leave:
        if leave.__cause__:
            raise leave.__cause__ from None
