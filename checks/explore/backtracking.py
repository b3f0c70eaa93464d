"""Bringing the implementation to a state by going back to where its path parts from the last."""

from contextlib import ExitStack
from copy import copy

from allocheck.checks.explore.search import Action, Path
from allocheck.checks.judge import outcome_of
from allocheck.checks.targets.following import Follower
from allocheck.checks.targets.indexes import IndexChecked
from allocheck.impl.state import State
from allocheck.spec.model import Cluster
from allocheck.spec.model.events import Event


class Backtracking:
    def __init__(self) -> None:
        self._follower = Follower()
        self._implementation = IndexChecked(choose=self._follower)
        self._taken: list[tuple[Action, ExitStack]] = []  # each with what takes it back

    def outcome(
        self, path: Path, state: Cluster, event: Event, choices: tuple[str, ...]
    ) -> Cluster:
        """Of the event, after the path. `state` is the cluster that the path leads to."""
        taken = self._taken
        while taken and (len(taken) > len(path) or taken[-1][0] is not path[len(taken) - 1]):
            taken.pop()[1].close()
        for action in path[len(taken) :]:
            taken.append((action, _checkpoint(self._implementation.state)))
            self._advance(action)
        with _checkpoint(self._implementation.state):
            self._follower.follow(choices)
            return outcome_of(self._implementation, state, event)

    def replayed(
        self, path: Path, state: Cluster, event: Event, choices: tuple[str, ...]
    ) -> Cluster:
        """The same, from the start and with no rollback, which is itself under test."""
        self._taken.clear()
        self._implementation.reset()
        for action in path:
            self._advance(action)
        self._follower.follow(choices)
        found = outcome_of(self._implementation, state, event)
        self._implementation.reset()
        return found

    def _advance(self, action: Action) -> None:
        self._follower.follow(action.choices)
        if not isinstance(action.event, str):
            self._implementation.advance(action.event)


def _checkpoint(state: State) -> ExitStack:
    """The journal restores all that is nested. The state's own fields are copied, because events
    write to those directly, and because a rollback does not restore a table's order."""
    fields = {
        name: copy(it) if isinstance(it, dict | list | set) and it is not state.nodes else it
        for name, it in vars(state).items()
    }
    back = ExitStack()
    back.callback(vars(state).update, fields)
    back.callback(state.classes.stale.update, state.nodes)
    back.enter_context(state.journal.transaction())
    return back
