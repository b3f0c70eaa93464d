"""`allocheck fuzz`"""

import math
import secrets
from argparse import Namespace

from rich.live import Live

from allocheck.checks.findings import Finding
from allocheck.checks.targets import TargetChoice
from allocheck.cli.findings import report_findings
from allocheck.cli.interrupts import deferred_interrupts
from allocheck.cli.output import Output
from allocheck.cli.targets import target_of
from allocheck.fuzz.campaign import Campaign, Found, Options, Progress
from allocheck.fuzz.coverage import require_atheris
from allocheck.nomad.server import cores
from allocheck.reports.store import Store
from allocheck.reports.terminal import print_unreached
from allocheck.reports.text import plain
from allocheck.reports.words import plural

_USUAL_SECONDS = 60
_SERVERS_A_CORE = 6  # a real server mostly waits


def run(arguments: Namespace, output: Output) -> int:
    target = target_of(arguments, output)
    if arguments.engine == "atheris":
        require_atheris(target)
    witnesses = target.witnesses()
    store = Store(arguments.out)
    store.prepare()
    options = _options(arguments, target)
    output.notify(
        f"Fuzzing {target.label}: {options.engine}, seed {options.seed}, "
        f"{plural(options.workers, 'worker')}"
    )
    with deferred_interrupts() as interrupted:
        campaign = Campaign(options, interrupted)
        stored = _watch(campaign, store, output)
        cut_short = interrupted()

    tally, findings = campaign.tally, report_findings(stored, store, output)
    if tally.coverage:
        output.say(
            f"Coverage: {plural(tally.coverage, 'edge')}; the corpus is in {options.corpus}."
        )
    for mishap in list(tally.mishaps)[:10]:
        output.say(f"Replaced after a mishap: {mishap}", "yellow")
    print_unreached(output.console, witnesses, tally.witnesses)
    output.say(
        f"{'Interrupted. ' * cut_short}{plural(len(findings), 'finding')} in "
        f"{plural(tally.steps, 'step')} of {plural(tally.scenarios, 'scenario')}, "
        f"in {campaign.seconds:.0f} s of search (seed {options.seed}).",
        "bold",
    )
    output.result(
        findings,
        steps=tally.steps,
        scenarios=tally.scenarios,
        seconds=round(campaign.seconds, 2),
        seed=options.seed,
        target=target.label,
        found_after_s=campaign.found_after_s,
        hits=dict(tally.hit_counts.most_common()),
        unreached=[each.id for each in witnesses if not tally.witnesses[each.id]],
    )
    return 1 if findings else 2 if cut_short or not tally.steps else 0


def _options(arguments: Namespace, target: TargetChoice) -> Options:
    return Options(
        target,
        seed=secrets.randbelow(10**6) if arguments.seed is None else arguments.seed,
        seconds=arguments.time or (math.inf if arguments.steps else _USUAL_SECONDS),
        workers=arguments.workers or cores() * (_SERVERS_A_CORE if target.nomad else 1),
        engine=arguments.engine,
        corpus=arguments.out.absolute() / "corpus" / "atheris",
        steps=arguments.steps,
    )


def _watch(campaign: Campaign, store: Store, output: Output) -> list[Finding]:
    """A finding is stored before it is announced."""
    stored: dict[str, Finding] = {}
    with Live(console=output.status, transient=True, auto_refresh=False) as live:
        for event in campaign.run():
            if isinstance(event, Found):
                is_new = event.finding.id not in stored
                stored[event.finding.id] = store.keep(event.finding)
                if is_new:
                    output.notify(f"  {campaign.seconds:4.0f} s  found {event.finding.id}")
            elif output.status.is_terminal:
                live.update(plain(_progress(event, len(stored)), "dim"), refresh=True)
    return list(stored.values())


def _progress(progress: Progress, findings: int) -> str:
    tally = progress.tally
    return (
        f"{'Searching' if progress.searching else 'Shrinking and confirming'}: "
        f"{progress.seconds:.0f} s, {plural(tally.steps, 'step')}, "
        f"{len(tally.witnesses)} witnesses, {plural(findings, 'finding')}"
    )
