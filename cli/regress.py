"""`allocheck regress`: replay the catalogue of known faults on a Nomad release."""

from argparse import Namespace

from allocheck.cli.against import excuse_shared, name_of, note_gone, other_binary, replayed
from allocheck.cli.findings import begin, conclude, report_findings
from allocheck.cli.interrupts import deferred_interrupts
from allocheck.cli.output import Output
from allocheck.cli.targets import target_of
from allocheck.errors import InputError
from allocheck.reports.summary import finding_entry
from allocheck.triage.catalogue import KnownFault, faults_of, known_faults
from allocheck.triage.labels import fault_behind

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
    faults = [it for it in faults if not it.is_masked_on(target.nomad.version)]
    recorder = begin(arguments, target)
    output.notify(f"Replaying {len(faults)} catalogued faults on {target.label}")
    with deferred_interrupts() as interrupted:
        results = replayed(target, faults, arguments.workers, interrupted)
        expected = {it.name for it in faults if it in faults_of(target.nomad_version)}
        if other:
            theirs = replayed(other, faults, arguments.workers, interrupted)
            expected = {each.fault.name for each in theirs if each.finding}
        # What else the scenarios showed. A catalogued fault is listed under its own scenario.
        strays = [
            (it.fault, *each) for it in results for each in it.others if not fault_behind(each[1])
        ]
        if other:
            unknown = [finding for *_, finding in strays]
            excuse_shared(recorder, other, unknown, arguments.workers, interrupted)
        if interrupted():
            raise KeyboardInterrupt

    shown = [(it.fault, it.scenario, it.finding) for it in results if it.finding]
    entries = []
    for checked in results:
        word, style = _VERDICTS[checked.finding is not None, checked.fault.name in expected]
        fault = checked.fault
        output.say(f"{word if checked.applies else 'n/a':<10}{fault.name}: {fault.title}", style)
    for fault, scenario, finding in (*shown, *strays):
        # Its own scenario and trigger show that this release has it, whatever the table says.
        is_own = (fault, scenario, finding) in shown
        known = (is_own and fault.name in expected) or bool(recorder.baseline.reason_for(finding))
        label = {"catalogue": fault.name, "resembles": []} if is_own else {}
        entries.append(finding_entry(finding, scenario) | label | {"known": known})
        if not known:  # only these are stored, so that a search on this folder stays blind
            recorder.keep(finding)
    report_findings(recorder, output)
    gone = [it.fault for it in results if it.is_absent and it.fault.name in expected]
    if other:
        note_gone(recorder, other, gone)
    unexpected = sum(not entry["known"] for entry in entries)
    clause = f"{name_of(other)} lacks" if other else "it should not have"
    summary = f"{len(entries)} present on {target.label}; {unexpected} that {clause}."
    status = conclude(recorder, output, summary)
    output.result(entries, gone=[fault.name for fault in gone])
    return status


def _chosen(only: str | None) -> list[KnownFault]:
    words = (only or "").lower().split(",")
    faults = [
        it
        for it in known_faults().values()
        for names in [(it.name, *it.former_names, *(cause.rule for cause in it.causes))]
        if any(word.strip() in name for word in words for name in names)
    ]
    if not faults:
        raise InputError(f"--only {only}: no catalogued fault's name or rule holds that")
    return faults
