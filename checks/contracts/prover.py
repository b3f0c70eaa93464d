"""Checking one contract: with CrossHair over all paths, or by trying every value."""

import ast
import importlib.util
import inspect
import itertools
import re
import time
from dataclasses import dataclass
from typing import Any, Literal

from allocheck.checks.contracts import CONTRACTS
from allocheck.checks.contracts.base import Contract
from allocheck.checks.findings import Finding, provenance_of
from allocheck.checks.planted import patches_of
from allocheck.checks.planted.patches import patched
from allocheck.checks.targets.choice import TargetChoice
from allocheck.checks.violations import Violation
from allocheck.errors import InputError
from allocheck.spec.model import Cluster


@dataclass(frozen=True)
class Verdict:
    contract: str
    result: Literal["confirmed", "unconfirmed", "refuted"]
    detail: str
    seconds: float
    finding: Finding | None = None


def require_crosshair() -> None:
    if importlib.util.find_spec("crosshair") is None:
        raise InputError("CrossHair is not installed; it has no build for this machine")


def prove(name: str, target: TargetChoice, seconds: float) -> Verdict:
    contract, started = CONTRACTS[name], time.monotonic()
    with patched(patches_of(target.faults)):
        confirmed, detail, suspect = (
            _try_all(contract) if contract.is_exhaustive else _solve(contract, seconds)
        )
        # A solver's model of Python is not Python: only a concrete failure is a refutation.
        failure = None if suspect is None else _failure(contract, suspect)
    seconds = time.monotonic() - started
    if suspect is None or failure is None:
        return Verdict(name, "confirmed" if confirmed else "unconfirmed", detail, seconds)
    names = inspect.signature(contract.claim).parameters
    values = ", ".join(f"{key}={value!r}" for key, value in zip(names, suspect, strict=True))
    violation = Violation(contract.rule, contract.words, f"{failure} for {values}", 0)
    finding = Finding(
        contract.finding_id,
        violation,
        (),
        (Cluster(),),
        provenance_of(target, "prove", 0),
        original_events=0,
        shrunk=True,
        reproduced=1,
        replays=1,
        trace=(f"{contract.claim.__module__}.{contract.claim.__name__}({values})",),
    )
    return Verdict(name, "refuted", violation.observed, seconds, finding)


_Answer = tuple[bool, str, tuple[Any, ...] | None]  # confirmed; in words; arguments that may refute


def _failure(contract: Contract, arguments: tuple[Any, ...]) -> str | None:
    try:
        return None if contract.claim(*arguments) else "it is false"
    except Exception as error:
        return f"it raises {error!r}"


def _try_all(contract: Contract) -> _Answer:
    cases = list(itertools.product(*contract.domains))
    suspect = next((case for case in cases if _failure(contract, case)), None)
    return suspect is None, f"for each of {len(cases):,} cases", suspect


def _solve(contract: Contract, seconds: float) -> _Answer:
    from crosshair.core_and_libs import analyze_function, run_checkables
    from crosshair.options import AnalysisKind, AnalysisOptionSet
    from crosshair.statespace import MessageType

    options = AnalysisOptionSet(
        analysis_kind=[AnalysisKind.PEP316],
        per_condition_timeout=seconds,
        per_path_timeout=seconds,
        max_uninteresting_iterations=10**9,
        report_all=True,
    )
    messages = run_checkables(analyze_function(contract.claim, options))
    if messages and all(message.state == MessageType.CONFIRMED for message in messages):
        return True, "over all paths", None
    said = "; ".join(message.message for message in messages) or "CrossHair found no condition"
    return False, said, _arguments_in(said, contract)


def _arguments_in(message: str, contract: Contract) -> tuple[Any, ...] | None:
    """From "false when calling name(1, 2) (which returns False)". Arguments are plain literals."""
    call = rf"when calling {contract.claim.__name__}\((.*?)\)(?: \(which returns|$|; )"
    try:
        return tuple(ast.literal_eval(f"[{it[1]}]")) if (it := re.search(call, message)) else None
    except (ValueError, SyntaxError):
        return None
