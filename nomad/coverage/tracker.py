"""The code that one server has run in a scenario, and in its last step."""

from contextlib import suppress

from allocheck.nomad.binaries import Binary, functions_of
from allocheck.nomad.coverage.counters import Counters
from allocheck.nomad.coverage.summary import has_run

_MOST_NAMED = 25


class Tracker:
    """It sees nothing run where the binary counts no coverage, or its counters cannot be read."""

    def __init__(self, binary: Binary, pid: int) -> None:
        self._binary = binary
        self._counters: Counters | None = None
        self._earlier: set[int] = set()  # in the scenario's steps before the last
        self._latest: set[int] = set()
        self.follow(pid)

    def follow(self, pid: int) -> None:
        """Read this process from now on."""
        self.close()
        if self._binary.counts_coverage:
            with suppress(OSError, LookupError):
                self._counters = Counters(pid)

    def begin_scenario(self) -> None:
        """What the server ran to start or to clean up is not counted, since no rule judged it."""
        self._read()
        self._earlier, self._latest = set(), set()

    def begin_step(self) -> None:
        self._read()
        self._earlier, self._latest = self._earlier | self._latest, set()

    def blocks(self) -> frozenset[int]:
        self._read()
        return frozenset(self._earlier | self._latest)

    def only_in_last_step(self) -> list[str]:
        """Lines for a report, which name the functions that the last step ran and no earlier one.
        Where there is none, those in which it took a new branch."""
        self._read()
        if not (new := self._latest - self._earlier):
            return []
        own = [it for it in functions_of(self._binary) if it.is_scheduler and has_run(it, new)]
        entered = [it for it in own if not has_run(it, self._earlier)]
        names = list(dict.fromkeys(map(str, entered or own)))
        names[_MOST_NAMED:] = [f"and {len(names) - _MOST_NAMED} more"] * (len(names) > _MOST_NAMED)
        what = "functions that only this step ran" if entered else "only this step took a branch of"
        return [f"{what}: {', '.join(names)}"] if names else []

    def _read(self) -> None:
        if self._counters:
            with suppress(OSError):  # the server has just ended
                self._latest |= self._counters.take()

    def close(self) -> None:
        counters, self._counters = self._counters, None
        if counters:
            counters.close()
