"""Markdown: a summary for a CI job's page, and for each finding a text for a bug report."""

import re
from collections import Counter

from allocheck.checks.formats.scenario import format_scenario
from allocheck.reports.dossier import Dossier, Entry
from allocheck.reports.terminal import MOST_EXEMPTIONS_TOLD
from allocheck.reports.text import printable, printable_lines


def _code(text: str) -> str:
    """Users' text is set as code, where nothing is a link, a mention, a formula or HTML."""
    text = printable(text)
    ticks = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{ticks} {text} {ticks}" if len(ticks) > 1 or text != text.strip() else f"`{text}`"


def _block(text: str, language: str = "text") -> str:
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}{language}\n{printable_lines(text).rstrip()}\n{fence}"


def story(entry: Entry) -> str:
    """Expected, observed and the steps, as plain text."""
    violation = entry.finding.violation
    lines = [f"Expected: {violation.expected}", f"Observed: {violation.observed}", ""]
    for number, (words, changes) in enumerate(entry.steps, 1):
        lines += [f"{number}. {words}", *(f"     -> {change}" for change in changes)]
    return "\n".join(
        map(printable, lines + ["     !! this step breaks the rule"] * bool(entry.steps))
    )


def render_summary(dossier: Dossier) -> str:
    parts = [f"# allocheck: {dossier.headline}"]
    for run in dossier.runs:
        lines = [run.summary, *run.notes, *[f"Could not decide: {run.error}"] * bool(run.error)]
        if missed := [name for name, count in run.witnesses.items() if not count]:
            lines.append(f"Witnesses never reached: {', '.join(missed)}")
        if most := Counter(run.excused).most_common(MOST_EXEMPTIONS_TOLD):
            lines.append(f"Exemptions used most: {', '.join(f'{it} ({n})' for it, n in most)}")
        parts += [
            f"{_code(run.command)} on {_code(run.target)}:",
            _block("\n".join(map(printable, lines))),
        ]
    for entry in (each for each in dossier.entries if each.fails):
        parts += [
            f"## `{entry.finding.id}` ({entry.standing})",
            entry.promise,
            _block(story(entry)),
        ]
    if others := [each for each in dossier.entries if not each.fails]:
        rows = (
            f"- `{it.finding.id}`: {it.standing}"
            + f", {_code(it.verdict.note)}" * bool(it.verdict.note)
            for it in others
        )
        parts += ["## Not failing the run", "\n".join(rows)]
    return "\n\n".join(parts) + "\n"


def render_bug_report(entry: Entry) -> str:
    finding, fault = entry.finding, entry.fault
    title = fault.title if fault else f"`{finding.violation.rule}` is broken"
    parts = [f"# Scheduler: {title}", "### Version", _code(finding.provenance.target)]
    parts += ["### What should hold", entry.promise, "### What happens", _block(story(entry))]
    parts.append(_block(entry.certainty))
    if fault:
        related = f" See {fault.link}." if fault.link else ""
        parts += ["### Likely cause", f"{fault.cause} Seen on {', '.join(fault.faulty)}.{related}"]
    if finding.on_nomad:
        parts += [
            "### To reproduce",
            "The attached `standalone` folder holds the job files and a script that needs only "
            "Python. It starts one server on loopback, and exits 1 if this shows.",
            _block("python3 standalone/reproduce.py PATH_TO_NOMAD", "sh"),
        ]
    if finding.events:
        parts += [
            "### The scenario, for `allocheck replay`",
            _block(format_scenario(finding.events), "json"),
        ]
    return "\n\n".join([*parts, f"Found by allocheck, as `{finding.id}`."]) + "\n"
