"""`allocheck regress`"""

from argparse import Namespace

from allocheck.checks.catalogue import fault_behind
from allocheck.checks.regression import regress
from allocheck.cli.output import Output
from allocheck.cli.targets import target_of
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


def run(arguments: Namespace, output: Output) -> int:
    target = target_of(arguments, output)
    if target.nomad is None:
        raise InputError("regress: it needs --nomad VERSION|PATH")
    entries, unexpected = [], []
    for checked in regress(target):
        fault, expected = checked.fault, checked.fault.is_expected_on(target.nomad.version)
        word, style = _VERDICTS[checked.finding is not None, expected]
        output.say(f"{word:<10}{fault.name}: {fault.title}", style)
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
