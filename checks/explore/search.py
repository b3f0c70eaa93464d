"""Breadth-first search of a model.

Safety is checked on every transition. Liveness is checked at the end, on the transitions that
happen by themselves: they must form no cycle.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, Generic, Protocol, TypeVar

import networkx

from allocheck.checks.violations import Violation
from allocheck.spec.model.choices import ChoiceKind, Choose
from allocheck.spec.model.events import Event

State = TypeVar("State")
_Result = TypeVar("_Result")


@dataclass(frozen=True, slots=True)
class Action:
    event: Event | str  # text, for a scheduler's own move
    choices: tuple[str, ...] = ()
    # Whether it happens by itself, given time: a confirmed stop, a timer, a scheduler's move.
    inevitable: bool = False


Path = tuple[Action, ...]


@dataclass(frozen=True)
class Transition(Generic[State]):
    action: Action
    to: State | None  # None where the search cannot go on
    violations: list[Violation]


class Model(Protocol[State]):
    def start(self) -> tuple[State, Path]: ...

    def transitions(
        self, state: State, path: Path, *, outside: bool
    ) -> Iterator[Transition[State]]:
        """All of them; without `outside`, only the inevitable ones."""

    def key(self, state: State) -> Hashable:
        """Equal for states that have the same future."""


@dataclass
class Exploration:
    states: int = 0
    transitions: int = 0
    complete: bool = False
    counterexamples: dict[str, tuple[Violation, Path]] = field(default_factory=dict)
    graph: list[tuple[int, int, Action]] = field(default_factory=list)  # kept only on request


def every_outcome(move: Callable[[Choose], _Result]) -> Iterator[tuple[_Result, tuple[str, ...]]]:
    """Call `move` once for each way of making its choices, the canonical way first."""
    pending: list[tuple[Any, ...]] = [()]
    prefix: tuple[Any, ...] = ()
    made: list[Any] = []

    def choose(kind: ChoiceKind, options: Iterable[Any]) -> Any:
        if len(made) < len(prefix):
            made.append(prefix[len(made)])
        else:
            first, *others = options
            pending.extend((*made, other) for other in reversed(others))
            made.append(first)
        return made[-1]

    while pending:
        prefix = pending.pop()
        made.clear()
        yield move(choose), tuple(map(str, made))


class Search(Generic[State]):
    """Depth counts events. Past the bound, inevitable moves are still followed to their end."""

    def __init__(self, model: Model[State], depth: int, *, keep_graph: bool = False) -> None:
        self._model, self._depth, self._keep_graph = model, depth, keep_graph
        self.numbers: dict[Hashable, int] = {}
        self._paths: list[Path] = []  # by number, the first path to each state
        self._level: list[tuple[int, State, Path]] = []
        self._expanded: set[int] = set()
        self._inevitable = networkx.DiGraph()
        self.result = Exploration()

    def run(self, has_time: Callable[[], bool] = lambda: True) -> Exploration:
        """It stops at the first violation, which is a shortest. Mere disagreement is noted, and
        the search goes on for a broken promise."""
        state, path = self._model.start()
        self._deeper, depth = [(self._number(state, path), state, path)], 0
        while self._deeper:
            self._level, self._deeper = self._deeper, []
            for number, state, path in self._level:  # a scheduler's own moves lengthen this list
                if number in self._expanded:
                    continue
                if not has_time() or not self._expand(number, state, path, depth):
                    return self.result
            depth += 1
        self._check_liveness()
        self.result.complete = True
        return self.result

    def _expand(self, number: int, state: State, path: Path, depth: int) -> bool:
        """Take every transition from a state. False if one breaks a promise."""
        self._expanded.add(number)
        for transition in self._model.transitions(state, path, outside=depth < self._depth):
            action, longer = transition.action, (*path, transition.action)
            self.result.transitions += 1
            for violation in transition.violations:
                self.result.counterexamples.setdefault(violation.symptom, (violation, longer))
            if any(not each.is_disagreement for each in transition.violations):
                return False
            if transition.to is None:
                continue
            known = len(self._paths)
            successor = self._number(transition.to, longer)
            if isinstance(action.event, str) and successor not in self._expanded:
                self._level.append((successor, transition.to, longer))
            elif successor == known:
                self._deeper.append((successor, transition.to, longer))
            if action.inevitable:
                self._inevitable.add_edge(number, successor, action=action)
            if self._keep_graph:
                self.result.graph.append((number, successor, action))
        return True

    def _number(self, state: State, path: Path) -> int:
        number = self.numbers.setdefault(self._model.key(state), len(self._paths))
        if number == len(self._paths):
            self._paths.append(path)
            self.result.states += 1
        return number

    def _check_liveness(self) -> None:
        """Once outside events stop, the cluster must come to rest: inevitable moves form no loop.
        That nothing placeable is stuck there is `progress.placed`, judged at every rest."""
        graph = self._inevitable
        components = networkx.strongly_connected_components(graph)
        looping = [min(it) for it in components if len(it) > 1 or graph.has_edge(min(it), min(it))]
        if not looping:
            return
        entry = min(looping)
        routes = networkx.shortest_path(graph, target=entry)
        route = [entry, *min((routes[it] for it in graph[entry] if it in routes), key=len)]
        prefix = self._paths[entry]
        loop = tuple(graph.edges[edge]["action"] for edge in pairwise(route))
        violation = Violation(
            "evaluation.comes-to-rest",
            "once outside events stop, the cluster comes to rest",
            f"after step {len(prefix)}, the rest of the steps can repeat for ever",
            len(prefix) + len(loop) - 1,
        )
        self.result.counterexamples[violation.symptom] = violation, prefix + loop
