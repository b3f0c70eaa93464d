"""Findings and summaries for a terminal."""

import io
from collections.abc import Mapping, Sequence
from textwrap import shorten

from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from allocheck.checks.findings import Finding
from allocheck.checks.rules import EXEMPTIONS
from allocheck.checks.witnesses import Witness
from allocheck.reports.contents import Entry, most_used, steps_in_words
from allocheck.reports.runs import Verdict
from allocheck.reports.text import plain
from allocheck.spec.model import Cluster
from allocheck.spec.model.events import Event
from allocheck.triage.baseline_file import Accepted, format_entry
from allocheck.triage.catalogue import KnownFault
from allocheck.triage.identity import causes_of
from allocheck.triage.scenario_file import format_scenario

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
            print_line(console, head, "bold")
            print_line(console, f"    {shorten(entry.gist, _GIST_WIDTH, placeholder=' ...')}")
        else:
            note = entry.verdict.note
            print_line(console, f"{head}: {note}" if note else head, "dim")
    failing = [it for it in entries if it.fails]
    for entry in failing[:most]:
        _print_entry(console, entry)
    console.print()
    if most and len(failing) > most:
        console.print(plain(f"The report has the other {len(failing) - most} in full."))


def _print_entry(console: Console, entry: Entry) -> None:
    finding = entry.finding
    console.print()
    console.print(plain(finding.id, "bold red") + plain(f"  ({finding.severity})", "dim"))
    print_indented(console, entry.promise)
    console.print()
    print_labelled(console, entry.facts)
    console.print()
    print_steps(console, finding.events, finding.clusters, breaking=finding.violation.step)
    for number, line in enumerate(finding.trace, 1):
        print_indented(console, f"{number}. {line}")
    console.print()
    for line in finding.traceback:
        console.print(plain(f"  {line}"), soft_wrap=True)
    if finding.traceback:
        console.print()
    if finding.account:
        print_indented(console, "The scheduler's own account of the last step:", "bold")
        for line in finding.account[:_MOST_ACCOUNT_LINES]:
            print_indented(console, f"  {line}", "dim")
        if more := len(finding.account[_MOST_ACCOUNT_LINES:]):
            print_indented(console, f"  ... and {more} more in the report", "dim")
        console.print()
    print_indented(console, entry.certainty)
    if entry.fault:
        print_indented(console, f"Catalogued as {_in_words(entry.fault)}")
    for fault in entry.resembles:
        print_indented(console, f"Resembles, but is not shown to be, {_in_words(fault)}")
    for title, line in entry.ways.items():  # never wrapped, so that each can be pasted
        console.print(plain(f"  {title}  ", "bold") + plain(line), soft_wrap=True)


def _in_words(fault: KnownFault) -> str:
    fixed = f", fixed in {fault.fixed_in[0]}" if fault.fixed_in else ""
    seen = f"seen on {', '.join(fault.faulty)}{fixed}"
    return f"{fault.name}: {fault.title} ({seen}). {fault.link or ''}".rstrip()


def as_text(finding: Finding) -> str:
    """The report and the scenario, for a failing test."""
    console = Console(file=(text := io.StringIO()), width=100, color_system=None)
    _print_entry(console, Entry(finding, Verdict("new"), {}))
    command = f"allocheck replay FILE {finding.provenance.target_flags}"
    entry = format_entry(finding.id, Accepted("why", tuple(map(str, causes_of(finding)))))
    return (
        f"{text.getvalue()}\nTo accept it, add this under [known] in a baseline:\n{entry}\n"
        f"Save this, and run `{command}`:\n{format_scenario(finding.events)}"
    )


def print_steps(
    console: Console,
    events: Sequence[Event],
    clusters: Sequence[Cluster],
    *,
    breaking: int | None = None,
    no_ops: Mapping[int, str] | None = None,
) -> None:
    """Numbered, each with what it changed. `no_ops` gives, by index, why an event did nothing."""
    table = Table.grid(padding=(0, 1))
    table.add_column(justify="right", no_wrap=True)
    table.add_column(overflow="fold")
    for index, (words, changes) in enumerate(steps_in_words(events, clusters)):
        style = "bold" if index == breaking else ""
        table.add_row(plain(f"{index + 1}.", style), plain(words, style))
        if no_ops and index in no_ops:
            table.add_row("", plain(f"  no-op: {no_ops[index]}", "yellow"))
            continue
        for change in changes:
            table.add_row("", plain(f"  -> {change}", "cyan"))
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
    if not (most := most_used(excused)):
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


def print_line(console: Console, text: str, style: str = "") -> None:
    """Never wrapped."""
    console.print(plain(text, style), soft_wrap=True)


def print_indented(console: Console, content: str | Table, style: str = "") -> None:
    """Wrapped to the terminal. It goes line by line, since Rich pads a block with trailing spaces
    that clutter logs."""
    block = plain(content, style) if isinstance(content, str) else content
    for segments in console.render_lines(Padding(block, (0, 0, 0, 2)), pad=False):
        line = Text.assemble(*((it.text, it.style or "") for it in segments))
        line.rstrip()
        console.print(line, soft_wrap=True)
