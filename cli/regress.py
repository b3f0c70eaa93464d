"""`allocheck regress`"""

from argparse import Namespace

from allocheck.triage.catalogue import KnownFault, fault_behind, known_faults
from allocheck.cli.against import excuse_shared, name_of, note_gone, other_binary, replayed
from allocheck.cli.findings import begin, conclude
from allocheck.cli.interrupts import deferred_interrupts
from allocheck.cli.output import Output
from allocheck.cli.targets import target_of
from allocheck.reports.summary import finding_entry
from allocheck.reports.terminal import print_finding
from allocheck.spec.errors import InputError

# By whether a fault shows, and whether it is expected to.
_VERDICTS = {
    (True, True): ("present", "yellow"),
    (True, False): ("REGRESSED", "bold red"),
    (False, True): ("gone", "bold green"),
    (False, False): ("absent", "dim"),
}


def run(arguments: Namespace, output: Output) -> int:
    target = target_of(arguments, output)
    if target.nomad is None:
        raise InputError("regress: it needs --nomad VERSION|PATH")
    faults, other = _chosen(arguments.only), other_binary(arguments, target, output)
    recorder = begin(arguments, target)
    output.notify(f"Replaying {len(faults)} catalogued faults on {target.label}")
    with deferred_interrupts() as interrupted:
        results = replayed(target, faults, arguments.workers, interrupted)
        expected = {it.name for it in faults if it.is_expected_on(target.nomad.version)}
        if other:
            theirs = replayed(other, faults, arguments.workers, interrupted)
            expected = {each.fault.name for each in theirs if each.finding}
        # Another fault that this release has is listed under its own scenario.
        strays = [
            (it.fault, each) for it in results for each in it.others if not fault_behind(each)
        ]
        if other:
            excuse_shared(recorder, other, [finding for _, finding in strays], interrupted)
        if interrupted():
            raise KeyboardInterrupt

    shown = [(it.fault, it.finding, it.fault.name in expected) for it in results if it.finding]
    entries = []
    for checked in results:
        word, style = _VERDICTS[checked.finding is not None, checked.fault.name in expected]
        fault = checked.fault
        output.say(f"{word if checked.applies else 'n/a':<10}{fault.name}: {fault.title}", style)
    for fault, finding, is_expected in shown + [(fault, it, False) for fault, it in strays]:
        known = is_expected or finding.id in recorder.known
        label = {"catalogue": fault.name} if finding.id == fault.findings[0] else {}
        entries.append(finding_entry(finding, fault.scenario) | label | {"known": known})
        if not known:  # only these are stored, so that a search on this folder stays blind
            recorder.keep(finding)
            print_finding(output.console, finding)
    gone = [it.fault for it in results if it.is_absent and it.fault.name in expected]
    if other:
        note_gone(recorder, other, gone)
    output.say()
    unexpected = sum(not entry["known"] for entry in entries)
    clause = f"{name_of(other)} lacks" if other else "it should not have"
    status = conclude(
        recorder, output, f"{len(entries)} present on {target.label}; {unexpected} that {clause}."
    )
    output.result(entries, gone=[fault.name for fault in gone])
    return status


def _chosen(only: str | None) -> list[KnownFault]:
    words = (only or "").lower().split(",")
    faults = [
        it for name, it in known_faults().items() if any(word.strip() in name for word in words)
    ]
    if not faults:
        raise InputError(f"--only {only}: no catalogued fault's name holds that")
    return faults
