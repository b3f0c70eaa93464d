"""`allocheck prove`: check the contracts with CrossHair."""

from argparse import Namespace

from allocheck.checks.contracts import CONTRACTS
from allocheck.checks.contracts.prover import Verdict, require_crosshair
from allocheck.cli.findings import begin, conclude, report_findings
from allocheck.cli.interrupts import deferred_interrupts
from allocheck.cli.output import Output
from allocheck.cli.targets import target_of
from allocheck.errors import InputError
from allocheck.fuzz.pool import Pool
from allocheck.fuzz.verification import Prove
from allocheck.reports.terminal import print_labelled

_SECONDS_A_CONTRACT = 120  # twenty times what the slowest needs
_STYLES = {"confirmed": "green", "unconfirmed": "bold yellow", "refuted": "bold red"}


def run(arguments: Namespace, output: Output) -> int:
    require_crosshair()
    target = target_of(arguments, output)
    names = [name for name in CONTRACTS if (arguments.only or "").lower() in name]
    if not names:
        raise InputError(f"--only {arguments.only}: no contract's name holds that")
    recorder = begin(arguments, target)
    units = [Prove(name, target, arguments.limit or _SECONDS_A_CONTRACT) for name in names]
    verdicts: list[Verdict] = []
    with deferred_interrupts() as interrupted, Pool(workers=arguments.workers) as pool:
        for verdict in pool.each(units, interrupted):
            verdicts.append(verdict)
            if verdict.finding:
                recorder.keep(verdict.finding)
            contract, style = CONTRACTS[verdict.contract], _STYLES[verdict.result]
            output.say(f"{contract.name}: {verdict.result}: {verdict.detail}", style)
            print_labelled(output.console, {"Claim": contract.words, "Bounds": contract.bounds})

    entries = report_findings(recorder, output)
    confirmed = sum(verdict.result == "confirmed" for verdict in verdicts)
    unconfirmed = len(names) - confirmed - len(entries)
    summary = f"{confirmed} confirmed, {unconfirmed} unconfirmed, {len(entries)} refuted."
    status = conclude(recorder, output, summary, "a contract is unconfirmed" * bool(unconfirmed))
    contracts = [{"name": it.contract, "verdict": it.result} for it in verdicts]
    output.result(entries, confirmed=confirmed, unconfirmed=unconfirmed, contracts=contracts)
    return status
