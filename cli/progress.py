"""Following a campaign as it runs: storing what it finds, and telling the user."""

from collections.abc import Callable

from rich.live import Live

from allocheck.checks.witnesses import Witness
from allocheck.cli.output import Output
from allocheck.fuzz.campaign import Campaign, Progress
from allocheck.reports.recorder import Recorder
from allocheck.reports.runs import Moment
from allocheck.reports.text import plain
from allocheck.reports.words import plural
from allocheck.triage.grouping import Found, Merged
from allocheck.triage.replay import Rechecked


def follow(
    campaign: Campaign,
    recorder: Recorder,
    witnesses: list[Witness],
    output: Output,
    has_enough: Callable[[], bool],
) -> None:
    """Run the campaign to its end. A finding is stored before it is announced."""
    with Live(console=output.status, transient=True, auto_refresh=False) as live:
        for news in campaign.run():
            if isinstance(news, Found):
                is_new = news.finding.id not in recorder.findings
                recorder.keep(news.finding)
                if is_new:
                    output.notify(f"  {campaign.seconds:4.0f} s  found {news.finding.id}")
            elif isinstance(news, Merged):
                recorder.withdraw(news.id)
                output.notify(f"  {campaign.seconds:4.0f} s  {news.id} is {news.into}")
            elif isinstance(news, Rechecked):
                _note_recheck(news, recorder, output)
            else:
                _note_progress(news, recorder, witnesses)
                if output.status.is_terminal:
                    live.update(plain(_in_words(news, len(recorder.findings)), "dim"), refresh=True)
                continue
            campaign.has_enough = campaign.has_enough or has_enough()


def _note_recheck(result: Rechecked, recorder: Recorder, output: Output) -> None:
    finding = result.finding
    if finding.id in recorder.findings:  # the search has met it meanwhile
        return
    if result.shows and not finding.reproduced:  # this replay has confirmed it
        recorder.keep(result.seen)
    elif result.shows is False:
        recorder.judge(finding, "fixed")
    else:
        recorder.findings[finding.id] = finding
        recorder.judge(finding, "failing" if result.shows else "undecided")
    word = {True: "still failing", False: "fixed", None: "undecided"}[result.shows]
    output.notify(f"  replayed {finding.id}: {word}")


def _note_progress(progress: Progress, recorder: Recorder, witnesses: list[Witness]) -> None:
    stats, seconds = progress.stats, round(progress.seconds, 1)
    reached = {each.id: stats.witnesses[each.id] for each in witnesses}
    moment = Moment(seconds, stats.steps, sum(map(bool, reached.values())), len(recorder.findings))
    recorder.mark(
        moment, witnesses=reached, steps_by_engine=dict(stats.engines), excused=dict(stats.excused)
    )


def _in_words(progress: Progress, findings: int) -> str:
    return (
        f"{'Searching' if progress.searching else 'Shrinking and confirming'}: "
        f"{progress.seconds:.0f} s, {plural(progress.stats.steps, 'step')}, "
        f"{len(progress.stats.witnesses)} witnesses, {plural(findings, 'finding')}"
    )
