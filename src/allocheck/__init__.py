"""allocheck finds the shortest sequence of events on which a scheduler breaks its promises.

The names in `__all__` are the public API. Everything in the subpackages may change.
"""

from os import PathLike

from allocheck.spec.errors import AllocheckError

__all__ = ["AllocheckError", "replay"]


def replay(
    scenario: str | PathLike[str], *, nomad: str | None = None, runs: int | None = None
) -> list[str]:
    """Play a scenario file, and return a line for each broken rule: none if all are kept.

    `nomad` and `runs` are as on the command line. Raises `AllocheckError` if it cannot run.
    """
    # Imported here, so that importing the package costs the command line nothing.
    from pathlib import Path

    from allocheck.checks import replay as replaying
    from allocheck.checks.formats.scenario import read_scenario
    from allocheck.checks.targets import choose_target

    result = replaying.replay(read_scenario(Path(scenario)), choose_target(nomad=nomad), runs)
    return [f"{finding.id}: {finding.summary}" for finding in result.findings]
