"""The Hypothesis engine: a rule for each kind of event, and the spec's rules as invariants.

Hypothesis generates, and allocheck's shrinker shrinks: it works on events rather than on draws,
and copes with a target that answers at random, which Hypothesis would reject as flaky.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, ClassVar

import hypothesis
from hypothesis import strategies
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from allocheck.checks.judge import Judge, Run
from allocheck.errors import TargetError
from allocheck.fuzz.engine import Play
from allocheck.fuzz.generator import draw, opening, swarm
from allocheck.fuzz.moves import MOVES, Move
from allocheck.fuzz.parts import Parts
from allocheck.fuzz.source import ByteSource, Source
from allocheck.spec.model.events import Event

_STEPS = 50
_EVENT_FEATURES = frozenset(move.needs for move in MOVES if move.needs)
_CHOICES = strategies.binary(min_size=24, max_size=24)


class _Enough(BaseException):
    """Leaves Hypothesis at once. An ordinary exception would be replayed, and then reported."""

    def __init__(self, mishap: TargetError | None = None) -> None:
        self.mishap = mishap


class _Draws(Source):
    """Drawn a few choices at a time: a draw costs more than most events do."""

    def __init__(self, data: strategies.DataObject) -> None:
        self._data, self._bytes = data, ByteSource(b"")

    def below(self, bound: int) -> int:
        if self._bytes.exhausted:
            self._bytes = ByteSource(self._data.draw(_CHOICES))
        return self._bytes.below(bound)


class ClusterMachine(RuleBasedStateMachine):
    """Subclass it to give it a judge."""

    judge: ClassVar[Judge]

    @initialize(data=strategies.data())
    def open_cluster(self, data: strategies.DataObject) -> None:
        self.play, self.source = self.start(), _Draws(data)
        supported = self.judge.target.features
        # Hypothesis switches rules off at random itself. Doing so twice would starve them.
        self.parts = Parts(
            self.source, swarm(self.source, supported) | (supported & _EVENT_FEATURES)
        )
        for event in opening(self.parts, self.play.look):
            self.apply(event)

    def start(self) -> Play:
        return Play(self.judge)

    def apply(self, event: Event) -> None:
        self.play.apply(event)

    @invariant()
    def keeps_every_rule(self) -> None:
        if self.play.run.violations:
            self.on_violation()

    def on_violation(self) -> None:
        raise AssertionError(self.play.run.violations[0])


def _rule_for(move: Move, name: str) -> Any:
    def take(machine: ClusterMachine) -> None:
        if event := draw(move, machine.parts, machine.play.look()):
            machine.apply(event)

    take.__name__ = take.__qualname__ = name
    enabled = precondition(lambda machine: move.needs in (None, *machine.parts.features))
    return enabled(rule()(take))


# Hypothesis picks among rules evenly, so a move is given its weight by being there several times.
for _move in MOVES:
    for _copy in range(1 + _move.weight // 3):
        _name = _move.draw.__name__
        _name += f"_{_copy}_{_move.needs}".replace("-", "_") * hasattr(ClusterMachine, _name)
        setattr(ClusterMachine, _name, _rule_for(_move, _name))


def run_machine(judge: Judge, seed: int, examples: int, on_run: Callable[[Run], bool]) -> None:
    """`on_run` gets each finished run, violations and all, and says whether to go on."""

    class Searching(ClusterMachine):
        def start(self) -> Play:
            with _leaving_at_a_mishap():
                return super().start()

        def apply(self, event: Event) -> None:
            with _leaving_at_a_mishap():
                super().apply(event)

        def on_violation(self) -> None:
            """The run keeps it, and the search goes on."""

        def teardown(self) -> None:
            if hasattr(self, "play") and not on_run(self.play.run):
                raise _Enough

    Searching.judge = judge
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
    try:
        run_state_machine_as_test(hypothesis.seed(seed)(Searching), settings=settings)
    except _Enough as enough:
        if enough.mishap:
            raise enough.mishap from None


@contextmanager
def _leaving_at_a_mishap() -> Iterator[None]:
    """A server that hangs once would not hang in the replay, which Hypothesis calls flaky."""
    try:
        yield
    except TargetError as error:
        raise _Enough(error) from None
