"""The model with one scheduler, which comes to rest between events.

A transition is one event, with one way of making the reference's free choices. The implementation
is brought to the state by following the recorded choices. It is then given the event, judged by all
the rules, and its indexes are compared with a rebuild.
"""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from functools import partial, reduce

from allocheck.checks.explore.backtracking import Backtracking
from allocheck.checks.explore.profiles import Profile
from allocheck.checks.explore.search import Action, Path, Transition, every_outcome
from allocheck.checks.explore.symmetry import Keys
from allocheck.checks.judge import violations_in
from allocheck.checks.rules import UNSCORED_RULES
from allocheck.checks.rules.base import Rule
from allocheck.checks.rules.step import Step
from allocheck.spec.model import Cluster
from allocheck.spec.reference.scheduler import step


class Sequential:
    def __init__(
        self, profile: Profile, keys: Keys, rules: Sequence[Rule] = UNSCORED_RULES
    ) -> None:
        self._profile, self._keys, self._rules = profile, keys, rules
        self._implementation = Backtracking()

    def start(self) -> tuple[Cluster, Path]:
        setup = self._profile.setup()
        return reduce(step, setup, Cluster()), tuple(map(Action, setup))

    def key(self, state: Cluster) -> Hashable:
        return self._keys.of(state)

    def transitions(
        self, state: Cluster, path: Path, *, outside: bool
    ) -> Iterator[Transition[Cluster]]:
        for event, inevitable in self._profile.events_on(state, outside=outside):
            for expected, choices in every_outcome(partial(step, state, event)):
                # A violation counts only if a replay from the start shows it too.
                for outcome in (self._implementation.outcome, self._implementation.replayed):
                    observed = outcome(path, state, event, choices)
                    judged = Step(state, event, observed, expected)
                    violations = list(violations_in(judged, len(path), self._rules, focused=True))
                    if not violations:
                        break
                agrees = not violations or replace(observed, incidents=()) == expected
                action = Action(event, choices, inevitable)
                yield Transition(action, expected if agrees else None, violations)
