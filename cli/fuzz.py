"""`allocheck fuzz`: search for violations, then shrink and confirm them."""

import math
import secrets
from argparse import Namespace
from collections.abc import Callable, Iterator, Mapping
from hashlib import sha256
from pathlib import Path

from allocheck.checks.findings import VETTED, VETTED_FROM, Finding
from allocheck.checks.targets.choice import TargetChoice
from allocheck.cli.against import compare, excuse_shared, other_binary
from allocheck.cli.aim import change_of, features_of, neighbourhood_of
from allocheck.cli.findings import begin, conclude, report_findings
from allocheck.cli.interrupts import deferred_interrupts
from allocheck.cli.output import Output
from allocheck.cli.progress import follow
from allocheck.cli.targets import listed, target_of
from allocheck.cli.user_jobs import user_jobs
from allocheck.errors import InputError
from allocheck.files import write_atomically
from allocheck.fuzz.budget import suitable_engines
from allocheck.fuzz.campaign import Campaign
from allocheck.fuzz.engines.atheris_search import require_atheris
from allocheck.fuzz.engines.instrumented import packages_behind
from allocheck.fuzz.pool import Pool
from allocheck.fuzz.remote import DaskPool
from allocheck.fuzz.searches import Options
from allocheck.fuzz.stats import Stats
from allocheck.nomad.binaries import functions_of
from allocheck.nomad.coverage.diff import Line
from allocheck.nomad.coverage.summary import summarise
from allocheck.reports.coverage import coverage_entry, coverage_in_words
from allocheck.reports.recorder import Recorder
from allocheck.reports.terminal import print_excused, print_unreached
from allocheck.reports.words import plural
from allocheck.triage.baseline import is_catalogue
from allocheck.triage.scenario_file import format_scenario

_USUAL_SECONDS = 60
_MOST_MISHAPS_TOLD = 10


def run(arguments: Namespace, output: Output) -> int:
    target = target_of(arguments, output)
    other, engines = other_binary(arguments, target, output), _engines(arguments, target)
    features, changed = features_of(arguments, target), change_of(arguments, target)
    scenarios = neighbourhood_of(arguments, target, features) or user_jobs(
        arguments, target, output
    )
    # Most witnesses need features that one scenario, or an operator's jobs, do not have.
    witnesses, recorder = [] if scenarios else target.witnesses(), begin(arguments, target)
    ends_by_itself = arguments.steps or engines == (VETTED,)
    options = Options(
        target,
        seed=secrets.randbelow(10**6) if arguments.seed is None else arguments.seed,
        seconds=arguments.time or (math.inf if ends_by_itself else _USUAL_SECONDS),
        engines=engines,
        corpus=arguments.out.absolute() / "corpus",
        steps=arguments.steps,
        earlier=[] if scenarios else _earlier(recorder, target),  # they say nothing of those
        generator=scenarios.generate if scenarios else None,
        baseline=recorder.baseline,
        features=features,
        changed=frozenset().union(*(changed or {}).values()),
        has_base=other is not None,
        packages=_packages(arguments, target, engines),
        names_first=arguments.max_findings is None,  # else the run could end with none shrunk
    )
    with deferred_interrupts() as interrupted:
        address, gone = arguments.dask, list[str]()
        with DaskPool(target, address) if address else Pool(target, arguments.workers) as workers:
            using = f"{', '.join(engines)}; seed {options.seed}; {plural(workers.size, 'worker')}"
            output.notify(f"Fuzzing {target.label}: {using}")
            campaign = Campaign(options, workers, interrupted)
            has_enough = _limit(arguments, recorder, other, interrupted)
            follow(campaign, recorder, witnesses, output, has_enough)
        if other and not (interrupted() or campaign.has_enough):
            output.notify(f"Comparing with {other.label}")
            gone = compare(recorder, target, other, arguments.workers, interrupted)
        cut_short = interrupted()
    stats, entries = campaign.stats, report_findings(recorder, output)
    _tell_coverage(target, stats, changed, recorder, output)
    if stats.edges:
        edges = plural(stats.edges, "edge") + f" of {', '.join(options.packages)}" * bool(
            options.packages
        )
        output.say(f"Coverage: {edges}; the corpus is in {options.corpus}.")
    if witnesses and stats.steps:
        print_unreached(output.console, witnesses, stats.witnesses)
    print_excused(output.console, stats.excused)
    mishaps = stats.mishaps.most_common(_MOST_MISHAPS_TOLD)
    recorder.note(*(f"Replaced {plural(count, 'time')}: {what}" for what, count in mishaps))
    recorder.note(*_caveats(campaign, options, recorder))
    rare = _keep_rare(stats, arguments.out, recorder)
    recorder.save(found_after_s=campaign.groups.found_after_s)
    opening = "Interrupted. " * cut_short + "Stopped by --max-findings. " * campaign.has_enough
    summary = (
        f"{opening}{plural(len(entries), 'finding')} in "
        f"{plural(stats.steps, 'step')} of {plural(stats.scenarios, 'scenario')}, "
        f"in {campaign.seconds:.0f} s of search (seed {options.seed})."
    )
    status = conclude(recorder, output, summary, _doubt(campaign, target, cut_short))
    output.result(
        entries,
        steps=stats.steps,
        scenarios=stats.scenarios,
        seconds=round(campaign.seconds, 2),
        seed=options.seed,
        target=target.label,
        steps_by_engine=dict(stats.engines),
        found_after_s=campaign.groups.found_after_s,
        hits=dict(campaign.groups.hit_counts(stats.hit_counts).most_common()),
        excused=dict(stats.excused.most_common()),
        unreached=[each.id for each in witnesses if not stats.witnesses[each.id]],
        fixed=[key for key, it in recorder.record.verdicts.items() if it.standing == "fixed"],
        gone=gone,
        rare=rare,
        replaced=stats.mishaps.total(),
        canary=campaign.canary_found,
    )
    return 2 if campaign.canary_found is False else status


def _keep_rare(stats: Stats, out: Path, recorder: Recorder) -> list[dict[str, str]]:
    kept = []
    for rule, events in stats.rare:
        text = format_scenario(events)
        path = out / "rare" / f"{rule}-{sha256(text.encode()).hexdigest()[:8]}.json"
        write_atomically(path, text)
        recorder.note(
            f"{path} broke {rule} in only some runs. Vetting cannot rule that out for "
            "an unchanged build, so it does not fail the run."
        )
        kept.append({"rule": rule, "scenario": str(path)})
    return kept


def _caveats(campaign: Campaign, options: Options, recorder: Recorder) -> Iterator[str]:
    if VETTED in options.engines:
        played, total = campaign.searches.vetted_played, campaign.searches.vetted_total
        yield f"{played:,} of the {total:,} vetted scenarios were played."
    for it in campaign.groups.regressions:
        yield (
            f"{it.id} has the trigger of a catalogued fault, so it is left unshrunk. It is new all "
            "the same: an unchanged build passed this very scenario."
        )
    if options.changed and "guided" not in options.engines:
        yield "Only the guided engine aims at --changed. This run only reports on its lines."
    for cause in recorder.baseline.unused_intended(recorder.findings.values()):
        yield f"No finding matched the intended change `{cause}`."


def _doubt(campaign: Campaign, target: TargetChoice, cut_short: bool) -> str:
    """Why the run proves less than it should, or nothing."""
    stats, is_whole = campaign.stats, not (cut_short or campaign.has_enough)
    if is_whole and stats.doubt:
        return stats.doubt
    if is_whole and target.skipped and not any(stats.witnesses[it.id] for it in target.witnesses()):
        return "no scenario gave the chosen rules anything to judge"
    if campaign.canary_found is False:
        return "the search missed the fault that was planted as a canary, so it may be blind"
    return "it was interrupted" if cut_short else ""


def _engines(arguments: Namespace, target: TargetChoice) -> tuple[str, ...]:
    engine = arguments.engine
    if engine == "atheris":
        require_atheris(target)
    if engine == "atheris" and arguments.dask:
        raise InputError("--engine atheris: its corpus is on this disk, so it cannot use --dask")
    if engine == VETTED and arguments.features:
        raise InputError("--engine vetted: its scenarios are fixed, so it cannot take --features")
    if engine or arguments.job or arguments.around:
        return (engine or "random",)
    # A run of so many steps is a measurement, which must repeat exactly: it takes one engine.
    if arguments.steps and not arguments.changed:
        return ("random",)
    # Without the catalogue a run is blind, and owes nothing to an earlier search.
    is_gate = any(map(is_catalogue, arguments.baseline or ())) and not arguments.features
    is_vetted = is_gate and target.nomad is not None and target.nomad.version >= VETTED_FROM
    return *[VETTED] * is_vetted, *suitable_engines(target, remote=bool(arguments.dask))


def _packages(
    arguments: Namespace, target: TargetChoice, engines: tuple[str, ...]
) -> tuple[str, ...]:
    if arguments.instrument and not target.factory:
        raise InputError("--instrument: it names the packages behind a --target, and there is none")
    if not (target.factory and "atheris" in engines):
        return ()
    return packages_behind(target.factory, listed(arguments, "instrument"))


def _earlier(recorder: Recorder, target: TargetChoice) -> list[Finding]:
    """The stored findings of this target, to replay first. Any Nomad counts as the same target."""
    earlier = [
        it
        for it in recorder.store.findings()
        if it.events
        and not it.choices
        and (it.on_nomad if target.nomad else it.provenance.target_flags == target.flags)
    ]
    # Only a replay can tell what these entries of the baseline stand for on this target.
    earlier += [it for it in recorder.baseline.unmigrated if it not in earlier]
    return [it for it in earlier if it.violation.rule not in target.skipped]


def _limit(
    arguments: Namespace,
    recorder: Recorder,
    other: TargetChoice | None,
    interrupted: Callable[[], bool],
) -> Callable[[], bool]:
    """Says whether `--max-findings` is reached. What the other binary has too does not count."""
    most, compared = arguments.max_findings, set[str]()

    def has_enough() -> bool:
        if most and other and len(recorder.failing) >= most:
            fresh = [it for it in recorder.failing if it.id not in compared]
            compared.update(it.id for it in fresh)
            excuse_shared(recorder, other, fresh, arguments.workers, interrupted)
        return most is not None and len(recorder.failing) >= most

    return has_enough


def _tell_coverage(
    target: TargetChoice,
    stats: Stats,
    changed: Mapping[Line, frozenset[int]] | None,
    recorder: Recorder,
    output: Output,
) -> None:
    if not (target.nomad and target.nomad.counts_coverage and stats.steps):
        return
    if not stats.blocks:
        recorder.note(
            "The binary counts coverage, but its counters could not be read. That needs Linux, "
            "the right to trace a child process, and a binary that is not stripped."
        )
        return
    coverage = summarise(functions_of(target.nomad), stats.blocks, changed)
    recorder.save(coverage=coverage)
    output.further_keys |= coverage_entry(coverage)
    for line in coverage_in_words(coverage):
        output.say(line)
