"""allocheck finds the shortest sequence of events on which a scheduler breaks its promises.

The public API is the names in `__all__`, here and in `allocheck.model`. All else may change.
Its functions import what they need when called, so that the command line starts quickly.
"""

from collections.abc import Callable
from os import PathLike
from typing import TYPE_CHECKING

from allocheck.errors import AllocheckError

if TYPE_CHECKING:
    from allocheck.model import Target

__all__ = ["AllocheckError", "Counterexample", "check", "replay"]


class Counterexample(AssertionError):
    """A scheduler broke a rule. The message is the report, with the scenario to replay."""


def check(factory: Callable[[], "Target"], *, examples: int = 100, seed: int = 0) -> None:
    """Run the stateful suite on a scheduler, and raise `Counterexample` if it breaks a rule.

    Raises `AllocheckError` if it cannot run, or cannot decide because nothing was ever placed.
    """
    from allocheck.checks.findings import provenance_of
    from allocheck.checks.judge import Judge
    from allocheck.checks.targets.adapter import Foreign
    from allocheck.checks.targets.choice import TargetChoice
    from allocheck.fuzz.units import first_finding
    from allocheck.reports.terminal import as_text

    __tracebackhide__ = True  # pytest then shows the caller's line, and the report
    if examples < 1:
        raise ValueError(f"examples must be at least 1, not {examples}")
    name = f"{factory.__module__}:{getattr(factory, '__qualname__', 'factory')}"
    provenance = provenance_of(TargetChoice(factory=name), "hypothesis", seed)
    if finding := first_finding(Judge(Foreign(factory)), provenance, examples):
        raise Counterexample(as_text(finding))


def replay(
    scenario: str | PathLike[str],
    *,
    nomad: str | None = None,
    fault: str | None = None,
    target: str | None = None,
    runs: int | None = None,
) -> list[str]:
    """Play a scenario file, and return a line for each broken rule: none if all are kept.

    The options are as on the command line. Raises `AllocheckError` if it cannot run.
    """
    from pathlib import Path

    from allocheck.checks.targets.choice import choose_target
    from allocheck.triage import replay as replaying
    from allocheck.triage.scenario_file import read_scenario

    choice = choose_target(nomad=nomad, fault=fault, target=target)
    result = replaying.replay(read_scenario(Path(scenario)), choice, runs)
    return [f"{finding.id}: {finding.summary}" for finding in result.findings]
