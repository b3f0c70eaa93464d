"""Markdown: a summary for a CI job's page, and for each finding a text for a bug report."""

import re
from textwrap import shorten

from allocheck.reports.contents import Entry, Report, most_used
from allocheck.reports.coverage import coverage_in_words
from allocheck.reports.text import printable, printable_lines
from allocheck.triage.scenario_file import format_scenario

_GIST_WIDTH = 200


def _code(text: str) -> str:
    """Users' text is set as code, where nothing is a link, a mention, a formula or HTML."""
    text = printable(text)
    ticks = _fence(text, 1)
    return f"{ticks} {text} {ticks}" if len(ticks) > 1 or text != text.strip() else f"`{text}`"


def _block(text: str, language: str = "text") -> str:
    return f"{_fence(text, 3)}{language}\n{printable_lines(text).rstrip()}\n{_fence(text, 3)}"


def _fence(text: str, least: int) -> str:
    """More backticks than any run of them in the text, so that it cannot break out."""
    return "`" * max([least, *(len(it) + 1 for it in re.findall("`+", text))])


def story(entry: Entry) -> str:
    """Expected, observed and the steps, as plain text."""
    lines = [*(f"{title}: {text}" for title, text in entry.facts.items()), ""]
    for number, (words, changes) in enumerate(entry.steps, 1):
        lines += [f"{number}. {words}", *(f"     -> {change}" for change in changes)]
    if entry.steps:
        lines.append("     !! this step breaks the rule")
    if entry.finding.traceback:
        lines += ["", *entry.finding.traceback]
    if account := entry.finding.account:
        lines += ["", "The scheduler's own account of that step:", *(f"  {it}" for it in account)]
    return "\n".join(map(printable, lines))


def _index_row(entry: Entry) -> str:
    finding, note = entry.finding, entry.verdict.note
    said = _code(shorten(note or entry.gist, _GIST_WIDTH, placeholder=" ..."))
    return f"- `{finding.id}`: {entry.standing}, {finding.severity}. {said}"


def _resemblances(entry: Entry) -> list[str]:
    names = ", ".join(f"`{it.name}`" for it in entry.resembles)
    return [f"It resembles {names}, but no experiment has shown it to be that."] if names else []


def render_summary(report: Report) -> str:
    """An index, each run's summary, and in full the findings that fail a run."""
    parts = [f"# allocheck: {report.headline}"]
    if report.entries:
        parts.append("\n".join(map(_index_row, report.entries)))
    for run in report.runs:
        lines = [run.summary, *run.notes]
        if run.coverage:
            lines += coverage_in_words(run.coverage)
        if run.error:
            lines.append(f"Could not decide: {run.error}")
        if missed := [name for name, count in run.witnesses.items() if not count]:
            lines.append(f"Witnesses never reached: {', '.join(missed)}")
        if most := most_used(run.excused):
            lines.append(f"Exemptions used most: {', '.join(f'{it} ({n})' for it, n in most)}")
        parts.append(f"{_code(run.command)} on {_code(run.target)}:")
        parts.append(_block("\n".join(map(printable, lines))))
    for entry in (it for it in report.entries if it.fails):
        title = f"## `{entry.finding.id}` ({entry.standing}, {entry.finding.severity})"
        parts += [title, entry.promise, _block(story(entry)), *_resemblances(entry)]
    return "\n\n".join(parts) + "\n"


def render_bug_report(entry: Entry) -> str:
    finding, fault = entry.finding, entry.fault
    title = fault.title if fault else f"`{finding.violation.rule}` is broken"
    parts = [f"# Scheduler: {title}", "### Version", _code(finding.provenance.target)]
    parts += ["### What should hold", entry.promise, "### What happens", _block(story(entry))]
    parts.append(_block(entry.certainty))
    if fault:
        related = f" See {fault.link}." if fault.link else ""
        seen = f"Seen on {', '.join(fault.faulty)}.{related}"
        parts += ["### What it breaks", fault.breaks]
        parts += ["### Likely cause", f"In `{fault.function}`. {fault.cause} {seen}"]
    parts += _resemblances(entry)
    if finding.on_nomad:
        parts += [
            "### To reproduce",
            "The attached `standalone` folder holds the job files and a script that needs only "
            "Python. It starts one server on loopback, and exits 1 if this shows.",
            _block("python3 standalone/reproduce.py PATH_TO_NOMAD", "sh"),
        ]
    if finding.events:
        scenario = _block(format_scenario(finding.events), "json")
        parts += ["### The scenario, for `allocheck replay`", scenario]
    return "\n\n".join([*parts, f"Found by allocheck, as `{finding.id}`."]) + "\n"
