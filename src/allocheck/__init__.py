"""allocheck finds the shortest sequence of events on which a scheduler breaks its promises.

The public API is the names in `__all__`, here and in `allocheck.model`. All else may change.
Its functions import what they need when called, so that the command line starts quickly.

They share three options. `rules` names rules, families or the sets `safety`, `liveness` and
`nomad`. `baseline` is a file of findings that do not fail. `invariants` are your own rules.
"""

from collections.abc import Callable, Iterable
from os import PathLike, fspath
from typing import TYPE_CHECKING

from allocheck.adapter import Adapter, invariant
from allocheck.errors import AllocheckError, Counterexample

if TYPE_CHECKING:
    from allocheck.checks.targets.choice import TargetChoice
    from allocheck.fuzz.stateful.machine import ClusterMachine
    from allocheck.model import Target
    from allocheck.triage.baseline import Baseline

__all__ = ["Adapter", "AllocheckError", "Counterexample", "check", "invariant", "machine", "replay"]

_Factory = Callable[[], "Adapter | Target"] | str  # text is MODULE:FACTORY
_Path = str | PathLike[str]
_Rules = str | Iterable[str]
_Invariant = Callable[..., object] | str


def check(
    factory: _Factory,
    *,
    examples: int | None = None,
    seed: int | None = 0,
    rules: _Rules = (),
    baseline: _Path | None = None,
    invariants: _Invariant | Iterable[_Invariant] = (),
) -> None:
    """Search for a broken rule, and raise `Counterexample` with the shrunk report if there is one.

    Hypothesis's profile gives the `examples` unless you do. With `seed=None`, each run is fresh.
    Raises `AllocheckError` if it cannot run, or cannot decide because nothing was ever placed.
    """
    from allocheck.fuzz.stateful.check import first_finding
    from allocheck.reports.terminal import as_text

    __tracebackhide__ = True  # pytest then shows the caller's line, and the report
    if examples is not None and examples < 1:
        raise ValueError(f"examples must be at least 1, not {examples}")
    choice, known = _chosen(rules, baseline, invariants, target=factory)
    if finding := first_finding(choice, known, examples, seed):
        raise Counterexample(as_text(finding))


def machine(
    factory: _Factory | None = None,
    *,
    fault: str | None = None,
    rules: _Rules = (),
    baseline: _Path | None = None,
    invariants: _Invariant | Iterable[_Invariant] = (),
) -> type["ClusterMachine"]:
    """A Hypothesis `RuleBasedStateMachine` for a scheduler. Its `TestCase` is a whole suite.

    With no factory, it is for allocheck's own implementation, in which `fault` may be planted.
    """
    from allocheck.fuzz.stateful.machine import machine_for

    return machine_for(*_chosen(rules, baseline, invariants, target=factory, fault=fault))


def replay(
    scenario: _Path,
    *,
    nomad: str | None = None,
    fault: str | None = None,
    target: _Factory | None = None,
    runs: int | None = None,
    rules: _Rules = (),
    baseline: _Path | None = None,
    invariants: _Invariant | Iterable[_Invariant] = (),
) -> list[str]:
    """Play a scenario file, and return a line for each broken rule: none if all are kept.

    The options are as on the command line. Raises `AllocheckError` if it cannot run.
    """
    from pathlib import Path

    from allocheck.triage import replay as replaying
    from allocheck.triage.scenario_file import read_scenario

    choice, known = _chosen(rules, baseline, invariants, target=target, fault=fault, nomad=nomad)
    result = replaying.replay(read_scenario(Path(scenario)), choice, runs, baseline=known)
    return [f"{it.id}: {it.summary}" for it in result.findings if not known.reason_for(it)]


def _chosen(
    rules: _Rules,
    baseline: _Path | None,
    invariants: _Invariant | Iterable[_Invariant],
    *,
    target: _Factory | None,
    fault: str | None = None,
    nomad: str | None = None,
) -> tuple["TargetChoice", "Baseline"]:
    from allocheck.checks.targets.choice import choose_target
    from allocheck.triage.baseline import load_baseline

    if isinstance(invariants, str) or not isinstance(invariants, Iterable):
        invariants = invariants.split(",") if isinstance(invariants, str) else [invariants]
    choice = choose_target(nomad=nomad, fault=fault, target=target, invariants=invariants)
    choice = choice.held_to(rules.split(",") if isinstance(rules, str) else rules)
    files = [] if baseline is None else [fspath(baseline)]
    return choice, load_baseline(files, choice.nomad_version, lambda finding_id: None)
