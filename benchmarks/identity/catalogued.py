"""`make identity`: whether a catalogued fault can pass for another, on real servers.

Each scenario is played on the last release that has its fault, and named by experiment as
`allocheck replay` would name it if the catalogue did not hold that entry.
"""

import sys
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass

from allocheck.checks.findings import Provenance, provenance_of
from allocheck.checks.judge import Judge
from allocheck.checks.targets.choice import choose_target
from allocheck.fuzz.pool import Pool
from allocheck.nomad.binaries import version_in
from allocheck.triage.catalogue import REPLAYED, KnownFault, faults_of, known_faults
from allocheck.triage.examine import Examine
from allocheck.triage.hits import Hit
from allocheck.triage.identity import Cause
from allocheck.triage.regression import Regress
from allocheck.triage.replay import NAMING_S

INSTALLABLE = [it for it in REPLAYED if it.startswith("1.")]  # from conda-forge
NEWEST, LEAST_SHARE = version_in(INSTALLABLE[-1]), 0.95
_FAULTS_A_SERVER = 8


@dataclass(frozen=True)
class Outcome:
    fault: KnownFault
    shows: bool
    label: str = ""  # the other entry that it was taken for, if any
    is_known: bool = False  # under the newest release's baseline


def last_with(fault: KnownFault) -> str:
    """The last installable release that has it, or nothing."""
    having = (it for it in reversed(INSTALLABLE) if fault.is_expected_on(version_in(it)))
    return next(having, "")


def owners(version: tuple[int, ...], but: KnownFault) -> dict[Cause, str]:
    """The name of the fault behind each cause on a release, with one fault left out."""
    return {cause: it.name for it in faults_of(version) if it != but for cause in it.causes}


@dataclass(frozen=True)
class LeaveOut:
    """A unit of work: replay one fault, and name it as if the catalogue lacked it."""

    fault: KnownFault
    provenance: Provenance

    def run(self, judge: Judge, cancelled: Callable[[], bool]) -> Outcome:
        fault = self.fault
        if not (finding := Regress(fault, self.provenance).run(judge, cancelled).finding):
            return Outcome(fault, shows=False)

        def named_by(listed: dict[Cause, str]) -> str:
            if not any(it.rule == finding.violation.rule for it in listed):
                return ""
            causes = tuple(listed)
            hit, settled = Hit.of(finding), frozenset(causes)
            unit = Examine(hit, NAMING_S, (), causes, settled, confirms=False, is_wary=True)
            return listed.get(unit.run(judge, cancelled).cause, "")

        label = named_by(owners(version_in(last_with(fault)), fault))
        is_known = not fault.is_expected_on(NEWEST) and bool(named_by(owners(NEWEST, fault)))
        return Outcome(fault, True, label, is_known)


def outcomes(faults: list[KnownFault]) -> list[Outcome]:
    by_release, futures = defaultdict(list), []
    for fault in sorted(filter(last_with, faults), key=lambda it: -it.runs):
        by_release[last_with(fault)].append(fault)
    with ExitStack() as pools:
        for release, own in by_release.items():
            target = choose_target(nomad=release)
            pool = pools.enter_context(closing(Pool(target, 1 + len(own) // _FAULTS_A_SERVER)))
            futures += [pool.submit(LeaveOut(it, provenance_of(target, "replay", 0))) for it in own]
        return [it.result() for it in futures]


def main() -> int:
    names = sys.argv[1:] or known_faults()
    every = outcomes([known_faults()[it] for it in names])
    shown = [it for it in every if it.shows]
    mended = [it for it in shown if not it.fault.is_expected_on(NEWEST)]
    hidden = [it.fault.name for it in mended if it.is_known]
    mislabelled = [f"{it.fault.name} as {it.label}" for it in shown if it.label]
    print(f"Did not show: {', '.join(it.fault.name for it in every if not it.shows) or 'none'}.")
    print(f"New under {INSTALLABLE[-1]}'s baseline: {len(mended) - len(hidden)} of {len(mended)}.")
    print(f"Known under it: {', '.join(hidden) or 'none'}.")
    print(f"With another's label, of {len(shown)}: {', '.join(mislabelled) or 'none'}.")
    return 1 if mislabelled or len(hidden) > (1 - LEAST_SHARE) * len(mended) else 0


if __name__ == "__main__":
    from benchmarks.identity import catalogued  # workers know its units by this name

    sys.exit(catalogued.main())
