"""`allocheck fuzz`: search for violations, then shrink and confirm them."""

import math
import secrets
from argparse import Namespace

from allocheck.checks.targets.choice import TargetChoice
from allocheck.cli.against import compare, other_binary
from allocheck.cli.findings import begin, conclude, report_findings
from allocheck.cli.interrupts import deferred_interrupts
from allocheck.cli.output import Output
from allocheck.cli.progress import follow
from allocheck.cli.targets import target_of
from allocheck.cli.user_jobs import user_jobs
from allocheck.errors import InputError
from allocheck.fuzz.budget import suitable_engines
from allocheck.fuzz.campaign import Campaign, Options
from allocheck.fuzz.engines.atheris_search import require_atheris
from allocheck.fuzz.pool import Pool
from allocheck.fuzz.remote import DaskPool
from allocheck.fuzz.user_jobs import UserJobs
from allocheck.reports.recorder import Recorder
from allocheck.reports.terminal import print_excused, print_unreached
from allocheck.reports.words import plural

_USUAL_SECONDS = 60
_MOST_MISHAPS_TOLD = 10


def run(arguments: Namespace, output: Output) -> int:
    target = target_of(arguments, output)
    other, engines = other_binary(arguments, target, output), _engines(arguments, target)
    own = user_jobs(arguments, target, output)
    # Most witnesses need features that an operator's jobs do not have.
    witnesses, recorder = [] if own else target.witnesses(), begin(arguments, target)
    options, gone = _options(arguments, target, engines, recorder, own), list[str]()
    with deferred_interrupts() as interrupted:
        address = arguments.dask
        with DaskPool(target, address) if address else Pool(target, arguments.workers) as workers:
            using = f"{', '.join(engines)}; seed {options.seed}; {plural(workers.size, 'worker')}"
            output.notify(f"Fuzzing {target.label}: {using}")
            campaign = Campaign(options, workers, interrupted)
            follow(campaign, recorder, witnesses, output)
        if other and not interrupted():
            output.notify(f"Comparing with {other.label}")
            gone = compare(recorder, target, other, interrupted)
        cut_short = interrupted()

    stats, entries = campaign.stats, report_findings(recorder, output)
    if stats.coverage:
        edges = plural(stats.coverage, "edge")
        output.say(f"Coverage: {edges}; the corpus is in {options.corpus}.")
    if witnesses:
        print_unreached(output.console, witnesses, stats.witnesses)
    print_excused(output.console, stats.excused)
    mishaps = stats.mishaps.most_common(_MOST_MISHAPS_TOLD)
    replaced = (f"Replaced {plural(count, 'time')}: {what}" for what, count in mishaps)
    recorder.save(notes=(*recorder.record.notes, *replaced))
    summary = (
        f"{'Interrupted. ' * cut_short}{plural(len(entries), 'finding')} in "
        f"{plural(stats.steps, 'step')} of {plural(stats.scenarios, 'scenario')}, "
        f"in {campaign.seconds:.0f} s of search (seed {options.seed})."
    )
    status = conclude(recorder, output, summary, _doubt(campaign, cut_short))
    output.result(
        entries,
        steps=stats.steps,
        scenarios=stats.scenarios,
        seconds=round(campaign.seconds, 2),
        seed=options.seed,
        target=target.label,
        found_after_s=campaign.groups.found_after_s,
        hits=dict(campaign.groups.hit_counts(stats.hit_counts).most_common()),
        excused=dict(stats.excused.most_common()),
        unreached=[each.id for each in witnesses if not stats.witnesses[each.id]],
        fixed=[key for key, it in recorder.record.verdicts.items() if it.standing == "fixed"],
        gone=gone,
        replaced=stats.mishaps.total(),
        canary=campaign.canary_found,
    )
    return 2 if campaign.canary_found is False else status


def _doubt(campaign: Campaign, cut_short: bool) -> str:
    """Why the run proves less than it should, or nothing."""
    if campaign.stats.doubt and not cut_short:
        return campaign.stats.doubt
    if campaign.canary_found is False:
        return "the search missed the fault that was planted as a canary, so it may be blind"
    return "it was interrupted" if cut_short else ""


def _engines(arguments: Namespace, target: TargetChoice) -> tuple[str, ...]:
    if arguments.engine == "atheris":
        require_atheris(target)
    if arguments.engine == "atheris" and arguments.dask:
        raise InputError("--engine atheris: its corpus is on this disk, so it cannot use --dask")
    # A run of so many steps is a measurement, which must repeat exactly: it takes one engine.
    if arguments.engine or arguments.steps or arguments.job:
        return (arguments.engine or "random",)
    return suitable_engines(target, remote=bool(arguments.dask))


def _options(
    arguments: Namespace,
    target: TargetChoice,
    engines: tuple[str, ...],
    recorder: Recorder,
    own: UserJobs | None,
) -> Options:
    # Stored findings of this target are replayed first. Any Nomad counts as the same target.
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
        earlier=[] if own else earlier,  # they say nothing of an operator's own jobs
        own=own,
        baseline=recorder.baseline,
    )
