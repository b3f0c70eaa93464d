"""`allocheck fuzz`"""

import math
import secrets
from argparse import Namespace
from collections.abc import Callable
from contextlib import closing

from rich.live import Live

from allocheck.checks.targets.choice import TargetChoice
from allocheck.checks.witnesses import Witness
from allocheck.cli.against import excuse_shared, note_gone, other_binary, replayed
from allocheck.cli.findings import begin, conclude, report_findings
from allocheck.cli.interrupts import deferred_interrupts
from allocheck.cli.output import Output
from allocheck.cli.own_jobs import own_jobs
from allocheck.cli.targets import target_of
from allocheck.errors import InputError
from allocheck.fuzz.campaign import Campaign, Options, Progress
from allocheck.fuzz.coverage import require_atheris
from allocheck.fuzz.own import OwnJobs
from allocheck.fuzz.pool import Pool, Workers, usual_size
from allocheck.fuzz.remote import DaskPool
from allocheck.fuzz.shares import suitable_engines
from allocheck.reports.recorder import Recorder
from allocheck.reports.runs import Moment
from allocheck.reports.terminal import print_excused, print_unreached
from allocheck.reports.text import plain
from allocheck.reports.words import plural
from allocheck.triage.catalogue import faults_of
from allocheck.triage.grouping import Found, Merged
from allocheck.triage.labels import fault_behind
from allocheck.triage.replay import Rechecked

_USUAL_SECONDS = 60
_MOST_MISHAPS_TOLD = 10


def run(arguments: Namespace, output: Output) -> int:
    target = target_of(arguments, output)
    other, engines = other_binary(arguments, target, output), _engines(arguments, target)
    own, gaps = own_jobs(arguments, target, output)
    # Most witnesses need features that an operator's jobs do not have.
    witnesses, recorder = [] if own else target.witnesses(), begin(arguments, target)
    options, gone = _options(arguments, target, engines, recorder, own), list[str]()
    with deferred_interrupts() as interrupted:
        with closing(_workers(arguments, target)) as workers:
            using = f"{', '.join(engines)}; seed {options.seed}; {plural(workers.size, 'worker')}"
            output.notify(f"Fuzzing {target.label}: {using}")
            campaign = Campaign(options, workers, interrupted)
            _watch(campaign, recorder, witnesses, output)
        if other and not interrupted():
            output.notify(f"Comparing with {other.label}")
            gone = _compare(recorder, target, other, interrupted)
        cut_short = interrupted()

    tally, entries = campaign.tally, report_findings(recorder, output)
    if tally.coverage:
        output.say(
            f"Coverage: {plural(tally.coverage, 'edge')}; the corpus is in {options.corpus}."
        )
    if witnesses:
        print_unreached(output.console, witnesses, tally.witnesses)
    print_excused(output.console, tally.excused)
    mishaps = tally.mishaps.most_common(_MOST_MISHAPS_TOLD)
    replaced = (f"Replaced {plural(count, 'time')}: {what}" for what, count in mishaps)
    recorder.save(notes=(*recorder.record.notes, *replaced))
    summary = (
        f"{'Interrupted. ' * cut_short}{plural(len(entries), 'finding')} in "
        f"{plural(tally.steps, 'step')} of {plural(tally.scenarios, 'scenario')}, "
        f"in {campaign.seconds:.0f} s of search (seed {options.seed})."
    )
    status = conclude(recorder, output, summary, _doubt(campaign, cut_short))
    output.result(
        entries,
        steps=tally.steps,
        scenarios=tally.scenarios,
        seconds=round(campaign.seconds, 2),
        seed=options.seed,
        target=target.label,
        found_after_s=campaign.groups.found_after_s,
        hits=dict(campaign.groups.hit_counts(tally.hit_counts).most_common()),
        excused=dict(tally.excused.most_common()),
        unreached=[each.id for each in witnesses if not tally.witnesses[each.id]],
        fixed=[key for key, it in recorder.record.verdicts.items() if it.standing == "fixed"],
        gone=gone,
        replaced=tally.mishaps.total(),
        canary=campaign.canary_found,
        **gaps,
    )
    return 2 if campaign.canary_found is False else status


def _doubt(campaign: Campaign, cut_short: bool) -> str:
    if campaign.tally.doubt and not cut_short:
        return campaign.tally.doubt
    if campaign.canary_found is False:
        return "the search missed the fault that was planted as a canary, so it may be blind"
    return "it was interrupted" if cut_short else ""


def _engines(arguments: Namespace, target: TargetChoice) -> tuple[str, ...]:
    if arguments.engine == "atheris":
        require_atheris(target)
        if arguments.dask:
            raise InputError(
                "--engine atheris: its corpus is on this disk, so it cannot use --dask"
            )
    # A count of steps is a measurement, and repeats.
    if arguments.engine or arguments.steps or arguments.job:
        return (arguments.engine or "random",)
    return suitable_engines(target, remote=bool(arguments.dask))


def _workers(arguments: Namespace, target: TargetChoice) -> Workers:
    if arguments.dask:
        return DaskPool(target, arguments.dask)
    return Pool(target, arguments.workers or usual_size(target))


def _options(
    arguments: Namespace,
    target: TargetChoice,
    engines: tuple[str, ...],
    recorder: Recorder,
    own: OwnJobs | None,
) -> Options:
    # Tonight's Nomad is the successor of last night's, whatever its version or path.
    earlier = [
        it
        for it in recorder.store.findings()
        if it.events
        and not it.choices
        and (it.on_nomad if target.nomad else it.provenance.target_flags == target.flags)
    ]
    # Only a replay can tell what these entries of the baseline stand for on this target.
    earlier += [it for it in recorder.baseline.unmigrated if it not in earlier]
    return Options(
        target,
        seed=secrets.randbelow(10**6) if arguments.seed is None else arguments.seed,
        seconds=arguments.time or (math.inf if arguments.steps else _USUAL_SECONDS),
        engines=engines,
        corpus=arguments.out.absolute() / "corpus" / "atheris",
        steps=arguments.steps,
        earlier=[] if own else earlier,  # which say nothing of these jobs
        own=own,
        baseline=recorder.baseline,
    )


def _watch(
    campaign: Campaign, recorder: Recorder, witnesses: list[Witness], output: Output
) -> None:
    """A finding is stored before it is announced."""
    with Live(console=output.status, transient=True, auto_refresh=False) as live:
        for event in campaign.run():
            if isinstance(event, Found):
                is_new = event.finding.id not in recorder.findings
                recorder.keep(event.finding)
                if is_new:
                    output.notify(f"  {campaign.seconds:4.0f} s  found {event.finding.id}")
            elif isinstance(event, Merged):
                recorder.withdraw(event.id)
                output.notify(f"  {campaign.seconds:4.0f} s  {event.id} is {event.into}")
            elif isinstance(event, Rechecked):
                _note_recheck(event, recorder, output)
            else:
                tally, count = event.tally, len(recorder.findings)
                reached = {each.id: tally.witnesses[each.id] for each in witnesses}
                moment = Moment(
                    round(event.seconds, 1), tally.steps, sum(map(bool, reached.values())), count
                )
                recorder.mark(
                    moment,
                    witnesses=reached,
                    steps_by_engine=dict(tally.engines),
                    excused=dict(tally.excused),
                )
                if output.status.is_terminal:
                    live.update(plain(_progress(event, count), "dim"), refresh=True)


def _note_recheck(result: Rechecked, recorder: Recorder, output: Output) -> None:
    finding = result.finding
    if finding.id in recorder.findings:  # the search has met it meanwhile
        return
    if result.shows and not finding.reproduced:  # it is confirmed now
        recorder.keep(result.seen)
    else:
        if result.shows is not False:
            recorder.findings[finding.id] = finding
        is_open = result.shows is None
        recorder.judge(finding, "undecided" if is_open else "failing" if result.shows else "fixed")
    word = {True: "still failing", False: "fixed", None: "undecided"}[result.shows]
    output.notify(f"  replayed {finding.id}: {word}")


def _compare(
    recorder: Recorder, target: TargetChoice, other: TargetChoice, interrupted: Callable[[], bool]
) -> list[str]:
    """Gives the catalogued faults that have disappeared."""
    failing = [it for it in recorder.findings.values() if not recorder.baseline.reason_for(it)]
    excuse_shared(recorder, other, failing, interrupted)
    seen = [fault_behind(it) for it in recorder.findings.values()]
    unseen = [
        it for it in faults_of(other.nomad.version if other.nomad else None) if it not in seen
    ]
    absent = [it.fault for it in replayed(target, unseen, None, interrupted) if it.is_absent]
    gone = [it.fault for it in replayed(other, absent, None, interrupted) if it.finding]
    note_gone(recorder, other, gone)
    return [fault.name for fault in gone]


def _progress(progress: Progress, findings: int) -> str:
    tally = progress.tally
    return (
        f"{'Searching' if progress.searching else 'Shrinking and confirming'}: "
        f"{progress.seconds:.0f} s, {plural(tally.steps, 'step')}, "
        f"{len(tally.witnesses)} witnesses, {plural(findings, 'finding')}"
    )
