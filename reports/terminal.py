"""Findings and summaries for a terminal."""

import io
from collections import Counter
from collections.abc import Mapping, Sequence
from textwrap import shorten

from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from allocheck.checks.findings import Finding
from allocheck.checks.rules import EXEMPTIONS, RULES_BY_ID
from allocheck.checks.witnesses import Witness
from allocheck.reports.contents import Entry, certainty
from allocheck.reports.effects import effects
from allocheck.reports.text import plain
from allocheck.reports.triggers import trigger_in_words
from allocheck.reports.words import describe
from allocheck.spec.model import Cluster
from allocheck.spec.model.events import Event
from allocheck.triage.catalogue import KnownFault
from allocheck.triage.labels import fault_behind, resembled
from allocheck.triage.scenario_file import format_scenario

MOST_EXEMPTIONS_TOLD = 5
_MOST_IN_FULL = 3
_MOST_ACCOUNT_LINES = 14
_GIST_WIDTH = 92


def print_entries(
    console: Console, entries: Sequence[Entry], most: int | None = _MOST_IN_FULL
) -> None:
    """An index of all, and then in full the first few that fail the run."""
    entries = sorted(entries, key=lambda it: it.order)
    if entries:
        console.print()
    for entry in entries:
        head = f"{entry.standing:<14}{entry.finding.severity:<9}{entry.finding.id}"
        if entry.fails:
            gist = shorten(entry.gist, _GIST_WIDTH, placeholder=" ...")
            console.print(plain(head, "bold"), plain(f"    {gist}"), sep="\n", soft_wrap=True)
        else:
            reason = f": {entry.verdict.note}" * bool(entry.verdict.note)
            console.print(plain(head + reason, "dim"), soft_wrap=True)
    failing = [it for it in entries if it.fails]
    for entry in failing[:most]:
        print_finding(console, entry.finding)
        print_reproduction(console, entry.ways)
    console.print()
    if most and len(failing) > most:
        console.print(plain(f"The report has the other {len(failing) - most} in full."))


def print_finding(console: Console, finding: Finding) -> None:
    violation = finding.violation
    console.print()
    console.print(plain(finding.id, "bold red") + plain(f"  ({finding.severity})", "dim"))
    print_indented(console, plain(RULES_BY_ID[violation.rule].statement))
    console.print()
    rows = {"Expected": violation.expected, "Observed": violation.observed}
    needs = trigger_in_words(finding.trigger)
    print_labelled(console, rows | ({"Needs": needs} if needs else {}))
    console.print()
    print_steps(console, finding.events, finding.clusters, breaking=violation.step)
    for number, line in enumerate(finding.trace, 1):
        print_indented(console, plain(f"{number}. {line}"))
    console.print()
    if finding.account:
        print_indented(console, plain("The scheduler's own account of the last step:", "bold"))
        for line in finding.account[:_MOST_ACCOUNT_LINES]:
            print_indented(console, plain(f"  {line}", "dim"))
        if more := len(finding.account[_MOST_ACCOUNT_LINES:]):
            print_indented(console, plain(f"  ... and {more} more in the report", "dim"))
        console.print()
    print_indented(console, plain(certainty(finding)))
    if fault := fault_behind(finding):
        print_indented(console, plain(f"Catalogued as {fault_in_words(fault)}"))
    for fault in resembled(finding):
        print_indented(
            console, plain(f"Resembles, but is not shown to be, {fault_in_words(fault)}")
        )


def fault_in_words(fault: KnownFault) -> str:
    fixed = f", fixed in {fault.fixed_in[0]}" if fault.fixed_in else ""
    seen = f"seen on {', '.join(fault.faulty)}{fixed}"
    return f"{fault.name}: {fault.title} ({seen}). {fault.link or ''}".rstrip()


def as_text(finding: Finding) -> str:
    """The report and the scenario, for a failing test."""
    console = Console(file=(text := io.StringIO()), width=100, color_system=None)
    print_finding(console, finding)
    command = f"allocheck replay FILE {finding.provenance.target_flags}"
    return f"{text.getvalue()}\nSave this, and run `{command}`:\n{format_scenario(finding.events)}"


def print_reproduction(console: Console, ways: Mapping[str, str]) -> None:
    """Never wrapped, so that each line can be pasted."""
    for label, line in ways.items():
        console.print(plain(f"  {label}  ", "bold") + plain(line), soft_wrap=True)


def print_steps(
    console: Console,
    events: Sequence[Event],
    clusters: Sequence[Cluster],
    *,
    breaking: int | None = None,
    no_ops: Mapping[int, str] | None = None,
) -> None:
    table = Table.grid(padding=(0, 1))
    table.add_column(justify="right", no_wrap=True)
    table.add_column(overflow="fold")
    for index, event in enumerate(events):
        style = "bold" if index == breaking else ""
        table.add_row(plain(f"{index + 1}.", style), plain(describe(event), style))
        if no_ops and index in no_ops:
            table.add_row("", plain(f"  no-op: {no_ops[index]}", "yellow"))
            continue
        for effect in effects(clusters[index], clusters[index + 1]):
            table.add_row("", plain(f"  -> {effect}", "cyan"))
        if index == breaking:
            table.add_row("", plain("  !! this step breaks the rule", "bold red"))
    print_indented(console, table)


def print_unreached(
    console: Console, expected: Sequence[Witness], reached: Mapping[str, int]
) -> None:
    missed = {each.id: each.description for each in expected if not reached.get(each.id)}
    if not missed:
        console.print(plain(f"All {len(expected)} witnesses were reached."))
        return
    console.print(plain(f"Witnesses never reached ({len(missed)} of {len(expected)}):", "yellow"))
    print_labelled(console, missed)


def print_excused(console: Console, excused: Mapping[str, int]) -> None:
    most = Counter(excused).most_common(MOST_EXEMPTIONS_TOLD)
    if not most:
        console.print(plain("No exemption was used."))
        return
    console.print(plain(f"Exemptions used most ({len(most)} of {len(excused)}):"))
    print_labelled(console, {f"{name} ({n:,})": EXEMPTIONS[name].condition for name, n in most})


def print_labelled(console: Console, rows: Mapping[str, str | list[str]]) -> None:
    """A list is several lines. A line break within a text is shown, not obeyed."""
    table = Table.grid(padding=(0, 2))
    table.add_column(no_wrap=True)
    table.add_column(overflow="fold")
    for label, text in rows.items():
        lines = [text] if isinstance(text, str) else text
        table.add_row(plain(label, "bold"), Text("\n").join(map(plain, lines)))
    print_indented(console, table)


def print_indented(console: Console, content: Text | Table) -> None:
    """Line by line, since Rich pads blocks with trailing spaces that clutter logs."""
    for segments in console.render_lines(Padding(content, (0, 0, 0, 2)), pad=False):
        line = Text.assemble(*((it.text, it.style or "") for it in segments))
        line.rstrip()
        console.print(line, soft_wrap=True)
