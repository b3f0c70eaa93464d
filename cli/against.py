"""`--against`: which findings another binary has too, and which faults only it has."""

from argparse import Namespace
from collections.abc import Callable, Sequence
from dataclasses import replace

from allocheck.checks.findings import Finding, provenance_of
from allocheck.checks.targets.choice import TargetChoice, choose_target
from allocheck.cli.output import Output
from allocheck.errors import InputError
from allocheck.fuzz.pool import Pool
from allocheck.nomad.server import cores
from allocheck.reports.recorder import Recorder
from allocheck.triage.catalogue import KnownFault, faults_of
from allocheck.triage.labels import fault_behind
from allocheck.triage.regression import Checked, Regress
from allocheck.triage.replay import Recheck

SERVERS_A_CORE = 3
_SECONDS_A_FINDING = 300


def other_binary(arguments: Namespace, target: TargetChoice, output: Output) -> TargetChoice | None:
    if not arguments.against:
        return None
    if not target.nomad:
        raise InputError("--against: it compares two Nomad binaries, so it needs --nomad too")
    try:
        other = choose_target(nomad=arguments.against, notify=output.notify)
    except InputError as error:
        raise InputError(str(error).replace("--nomad", "--against", 1)) from None
    return replace(other, skipped=target.skipped, invariants=target.invariants)


def name_of(other: TargetChoice) -> str:
    """A build of your own is named with its path, since two builds may give one version."""
    build = other.nomad if other.nomad and other.nomad.is_own_build else None
    return f"{other.label} ({build.given})" if build else other.label


def excuse_shared(
    recorder: Recorder,
    other: TargetChoice,
    findings: Sequence[Finding],
    workers: int | None,
    interrupted: Callable[[], bool],
) -> None:
    """A finding that the other binary has too is known."""
    name, units = name_of(other), [Recheck(it, _SECONDS_A_FINDING) for it in findings]
    with Pool(other, workers or cores() * SERVERS_A_CORE) as pool:
        for result in pool.each(units, interrupted):
            finding = result.finding
            if result.shows:
                recorder.baseline.reasons.setdefault(finding.id, f"{name} has it too")
            if result.shows is not None:
                recorder.keep(replace(finding, shows_on={**finding.shows_on, name: result.shows}))


def replayed(
    target: TargetChoice,
    faults: Sequence[KnownFault],
    workers: int | None,
    interrupted: Callable[[], bool],
) -> list[Checked]:
    """Replay catalogued faults on a target. After an interrupt, it gives no results."""
    units = [Regress(fault, provenance_of(target, "regress", 0)) for fault in faults]
    with Pool(target, workers or cores() * SERVERS_A_CORE) as pool:
        checked = list(pool.each(units, interrupted))
    return [] if interrupted() else checked  # one that was cut short is not known to be absent


def note_gone(recorder: Recorder, other: TargetChoice, faults: Sequence[KnownFault]) -> None:
    recorder.note(
        *(f"Gone, though {name_of(other)} has it: {it.name}: {it.title}" for it in faults)
    )


def compare(
    recorder: Recorder,
    target: TargetChoice,
    other: TargetChoice,
    workers: int | None,
    interrupted: Callable[[], bool],
) -> list[str]:
    """After a search: excuse shared findings, and name the catalogued faults that have gone."""
    excuse_shared(recorder, other, recorder.failing, workers, interrupted)
    seen = [fault_behind(it) for it in recorder.findings.values()]
    theirs = faults_of(other.nomad_version)
    unseen = [it for it in theirs if it not in seen and it.causes[0].rule not in target.skipped]
    absent = [it.fault for it in replayed(target, unseen, workers, interrupted) if it.is_absent]
    gone = [it.fault for it in replayed(other, absent, workers, interrupted) if it.finding]
    note_gone(recorder, other, gone)
    return [fault.name for fault in gone]
