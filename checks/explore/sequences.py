"""The model for a user's own scheduler: every sequence of events, each played from the start.

Two sequences that lead to the same cluster are still two states. The scheduler may differ inside,
and a count that has drifted there is just the kind of fault to find.
"""

from collections.abc import Hashable, Iterator

from allocheck.checks.explore.profiles import Profile
from allocheck.checks.explore.search import Action, Path, Transition
from allocheck.checks.judge import Judge
from allocheck.errors import InputError
from allocheck.spec.model import Cluster
from allocheck.spec.model.events import Event

State = tuple[tuple[Event, ...], Cluster]


class Sequences:
    def __init__(self, profile: Profile, judge: Judge) -> None:
        if not judge.target.deterministic:
            raise InputError("explore: it needs a deterministic target; `fuzz` takes any")
        self._profile, self._judge = profile, judge

    def start(self) -> tuple[State, Path]:
        return ((), self._judge.start().clusters[0]), ()

    def key(self, state: State) -> Hashable:
        return object()

    def transitions(
        self, state: State, path: Path, *, outside: bool
    ) -> Iterator[Transition[State]]:
        """The nodes join first, as steps that are judged too."""
        (events, cluster), setup = state, self._profile.setup()
        joining = [(it, True) for it in setup[len(events) :][:1]]
        if len(events) == len(setup) + self._profile.depth:
            return
        for event, _ in joining or self._profile.events_on(cluster, outside=True):
            run = self._judge.play((*events, event), to_the_end=True)
            new = [it for it in run.violations if it.step == len(events)]
            following = None if run.is_over else ((*events, event), run.clusters[-1])
            yield Transition(Action(event), following, new)
