"""`allocheck regress`"""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import closing

from allocheck.checks.catalogue import KnownFault, fault_behind, known_faults
from allocheck.checks.findings import provenance_of
from allocheck.checks.regression import Checked, Regress
from allocheck.checks.targets import TargetChoice
from allocheck.cli.interrupts import deferred_interrupts
from allocheck.cli.output import Output
from allocheck.cli.targets import target_of
from allocheck.fuzz.pool import Pool
from allocheck.nomad.server import cores
from allocheck.reports.summary import finding_entry
from allocheck.reports.terminal import print_finding
from allocheck.spec.errors import InputError

# By whether a fault shows, and whether this release is known to have it.
_VERDICTS = {
    (True, True): ("present", "yellow"),
    (True, False): ("REGRESSED", "bold red"),
    (False, True): ("gone", "bold green"),
    (False, False): ("absent", "dim"),
}
_SERVERS_A_CORE = 3


def run(arguments: Namespace, output: Output) -> int:
    target = target_of(arguments, output)
    if target.nomad is None:
        raise InputError("regress: it needs --nomad VERSION|PATH")
    entries, unexpected = [], []
    for checked in _checked(target, _chosen(arguments.only), arguments.workers):
        fault, expected = checked.fault, checked.fault.is_expected_on(target.nomad.version)
        word, style = _VERDICTS[checked.finding is not None, expected]
        output.say(f"{word if checked.applies else 'n/a':<10}{fault.name}: {fault.title}", style)
        if checked.finding:
            labels = {"known": expected, "catalogue": fault.name}
            entries.append(finding_entry(checked.finding, fault.scenario) | labels)
            unexpected += [checked.finding] * (not expected)
        # Another fault that this release has is listed under its own scenario.
        for other in (each for each in checked.others if fault_behind(each) is None):
            entries.append(finding_entry(other, fault.scenario))
            unexpected.append(other)
    for finding in unexpected:
        print_finding(output.console, finding)
    output.say()
    summary = (
        f"{len(entries)} present on {target.label}; {len(unexpected)} that it should not have."
    )
    output.say(summary, "bold")
    output.result(entries)
    return 1 if unexpected else 0


def _chosen(only: str | None) -> list[KnownFault]:
    words = (only or "").lower().split(",")
    faults = [
        it for name, it in known_faults().items() if any(word.strip() in name for word in words)
    ]
    if not faults:
        raise InputError(f"--only {only}: no catalogued fault's name holds that")
    return faults


def _checked(
    target: TargetChoice, faults: list[KnownFault], workers: int | None
) -> Iterator[Checked]:
    units = [Regress(fault, provenance_of(target, "regress", 0)) for fault in faults]
    workers = min(len(units), workers or cores() * _SERVERS_A_CORE)
    with deferred_interrupts() as interrupted, closing(Pool(target, workers)) as pool:
        for checked in pool.each(units, interrupted):
            if interrupted():
                raise KeyboardInterrupt
            yield checked
