"""Dividing a campaign's time among the engines that suit its target."""

import importlib.util
from collections import Counter

from allocheck.checks.targets.choice import TargetChoice

_WEIGHTS = {"random": 6, "guided": 6, "atheris": 3, "hypothesis": 1}
# The others take long to start, so a short campaign has only its first engine.
_FIRST_ALONE_S = 120


def suitable_engines(target: TargetChoice, *, remote: bool) -> tuple[str, ...]:
    """Atheris needs a Python target, and its corpus on the worker's disk."""
    if target.nomad:
        return "guided" if target.nomad.counts_coverage else "random", "hypothesis"
    has_atheris = not remote and importlib.util.find_spec("atheris") is not None
    return "random", *["atheris"] * has_atheris, "hypothesis"


class TimeBudget:
    """Keeps the time that each engine has had in proportion to its weight."""

    def __init__(self, engines: tuple[str, ...]) -> None:
        self._engines = engines
        self._spent_ms: Counter[str] = Counter()

    def next_engine(self, elapsed_s: float, busy: Counter[str]) -> str:
        """The one that is furthest behind. `busy` counts each one's units under way."""
        if elapsed_s < _FIRST_ALONE_S:
            return self._engines[0]
        behind = sorted(self._engines, key=lambda it: self._spent_ms[it] / _WEIGHTS[it])
        # Time is counted only when a unit ends, so one engine could take every worker meanwhile.
        whole = sum(_WEIGHTS[it] for it in self._engines)
        room = (it for it in behind if busy[it] * whole <= busy.total() * _WEIGHTS[it])
        return next(room, behind[0])

    def charge(self, engine: str, seconds: float) -> None:
        self._spent_ms[engine] += round(1000 * seconds)
