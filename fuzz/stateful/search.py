"""The machine as an engine. Hypothesis generates, and hands over each run, breaches and all.

allocheck's own shrinker then takes over: it finds the trigger, and it copes with a target that
answers at random, which Hypothesis would reject as flaky.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import hypothesis
from hypothesis import Phase, stateful

from allocheck.checks.judge import Judge, Run
from allocheck.errors import AllocheckError
from allocheck.fuzz.stateful.machine import ClusterMachine
from allocheck.fuzz.stateful.pasting import Drawn
from allocheck.spec.model.events import Event
from allocheck.target import Feature


class _Leave(BaseException):
    """Leaves Hypothesis at once. An ordinary exception would be replayed, and then reported."""


@contextmanager
def _leaving_at_a_mishap() -> Iterator[None]:
    """A server that hangs once would not hang in the replay, which Hypothesis calls flaky."""
    try:
        yield
    except AllocheckError as error:
        raise _Leave from error


class _Reporting(ClusterMachine):
    def __init__(
        self, judge: Judge, on_run: Callable[[Run], None], always: frozenset[Feature]
    ) -> None:
        with _leaving_at_a_mishap():
            super().__init__(judge, always)
        self._on_run, self._is_sound = on_run, True

    def apply(self, event: Event | Drawn) -> None:
        self._is_sound = False
        with _leaving_at_a_mishap():
            super().apply(event)
        self._is_sound = True

    def keeps_every_rule(self) -> None:
        """No invariant here."""

    def teardown(self) -> None:
        if self._is_sound:
            self._aim()
            with _leaving_at_a_mishap():
                self._on_run(self._play.run)


def drive(
    judge: Judge,
    on_run: Callable[[Run], None],
    settings: hypothesis.settings,
    seed: int | None,
    *,
    always: frozenset[Feature] = frozenset(),
    name: str = "machine",
) -> None:
    """`name` keys the examples in Hypothesis's database."""

    def make() -> ClusterMachine:
        return _Reporting(judge, on_run, always)

    make.__name__ = name
    machine: Any = make if seed is None else hypothesis.seed(seed)(make)
    try:
        stateful.run_state_machine_as_test(machine, settings=settings)
    except (_Leave, hypothesis.errors.Flaky) as raised:
        # A run that is left where an earlier one went on looks flaky to Hypothesis.
        leave = raised if isinstance(raised, _Leave) else raised.__context__
        if not isinstance(leave, _Leave):
            raise
        if error := leave.__cause__:
            raise error from error.__cause__


def run_machine(
    judge: Judge,
    seed: int,
    examples: int,
    goes_on: Callable[[Run], bool],
    always: frozenset[Feature] = frozenset(),
) -> None:
    """For a campaign, which a seed must fix whatever the user's profile says."""

    def on_run(run: Run) -> None:
        if not goes_on(run):
            raise _Leave

    settings = hypothesis.settings(
        max_examples=examples,
        stateful_step_count=50,
        phases=[Phase.generate],
        database=None,
        deadline=None,
        derandomize=False,
        suppress_health_check=list(hypothesis.HealthCheck),
        verbosity=hypothesis.Verbosity.quiet,
    )
    drive(judge, on_run, settings, seed, always=always)
