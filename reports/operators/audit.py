"""An audit's findings, notes and exposure."""

from collections.abc import Iterable, Sequence
from typing import get_args

from rich.console import Console

from allocheck.checks.rules import RULES_BY_ID
from allocheck.checks.rules.allocs import grouped
from allocheck.checks.rules.base import Severity
from allocheck.operators.audit import Remark
from allocheck.operators.exposure import Exposure
from allocheck.reports.operators.common import (
    MOST_SHOWN,
    Entry,
    alloc_entries,
    print_rest,
    print_some,
    some_of,
)
from allocheck.reports.terminal import print_indented, print_labelled, print_line
from allocheck.reports.triggers import trigger_in_words
from allocheck.reports.words import plural
from allocheck.triage.labels import leaving

_Version = tuple[int, ...] | None
_MOST_RESEMBLED = 3
_MOST_EXPOSURES = 5  # on a terminal


def summary_of(remark: Remark) -> str:
    return f"{remark.violation.expected}; {remark.violation.observed}"


def remark_entry(remark: Remark, version: _Version) -> Entry:
    """An audit's finding or note, with the keys that every command's `findings` have."""
    rule = remark.violation.rule
    return {
        "id": remark.id,
        "rule": rule,
        "summary": summary_of(remark),
        "known": False,
        "events": None,
        "scenario": None,
        "allocations": alloc_entries(remark.allocs),
        "severity": RULES_BY_ID[rule].severity,
        "trigger": None,
        "catalogue": None,
        "resembles": [fault.name for fault in leaving(rule, version)],
    } | ({"may_be_legal": remark.excuse} if remark.excuse else {})


def print_findings(console: Console, findings: Iterable[Remark], version: _Version) -> None:
    """An audit's, grouped by ID, the worst first. Several IDs get an index."""
    by_id = grouped(findings, lambda it: it.id)
    rules = {key: RULES_BY_ID[alike[0].violation.rule] for key, alike in by_id.items()}
    order = sorted(by_id, key=lambda it: get_args(Severity).index(rules[it].severity))
    for key in order if len(order) > 1 else ():
        print_line(console, f"{rules[key].severity:<9}{key} ({len(by_id[key])})", "bold")
    for key in order:
        console.print()
        print_line(console, key, "bold red")
        print_indented(console, rules[key].statement)
        for each in by_id[key][:MOST_SHOWN]:
            console.print()
            rows = {"Expected": each.violation.expected, "Observed": each.violation.observed}
            ids = ", ".join(alloc.id[:8] for alloc in each.allocs)
            print_labelled(console, rows | ({"IDs": ids} if ids else {}))
        print_rest(console, by_id[key][MOST_SHOWN:])
        console.print()
        faults = leaving(rules[key].id, version)
        for fault in faults[:_MOST_RESEMBLED]:
            fixed = f" (fixed in {fault.fixed_in[0]})" if fault.fixed_in else ""
            text = f"Resembles {fault.name}: {fault.title}{fixed}. {fault.link or ''}"
            print_indented(console, text.rstrip())
        print_rest(console, faults[_MOST_RESEMBLED:], "more faults")
        if not faults:
            print_line(console, "  It resembles no catalogued fault.")


def print_notes(console: Console, notes: Iterable[Remark]) -> None:
    """An audit's breaches that may be legal, grouped by why."""
    for excuse, alike in grouped(notes, lambda it: it.excuse).items():
        console.print()
        print_line(console, f"Note. This may be legal, since {excuse}:", "yellow")
        print_some(console, [summary_of(it) for it in alike])


def exposure_entry(it: Exposure) -> Entry:
    return {
        "fault": it.fault.name,
        "title": it.fault.title,
        "severity": it.severity,
        "jobs": it.jobs,
        "lacks": it.lacks,
        "events": it.events,
        "set_off_by": set_off_by(it),
        "free_from": it.free_from,
        "link": it.fault.link,
    }


def set_off_by(it: Exposure) -> str:
    parts = [f"a job that brings {trigger_in_words(it.lacks)}"] * bool(it.lacks)
    parts += [trigger_in_words(it.events)] * bool(it.events)
    return "; then ".join(parts) or "a placement"


def exposure_rows(it: Exposure) -> dict[str, str]:
    return {
        "Jobs": some_of(it.jobs) or "none yet",
        "Set off by": set_off_by(it),
        "Free of it": it.free_from or "no release yet",
    }


def print_exposure(console: Console, exposures: Sequence[Exposure]) -> None:
    if exposures:
        console.print()
        faults = plural(len(exposures), "catalogued fault")
        print_line(
            console, f"Exposure, as advice: the cluster has the ingredients of {faults}.", "bold"
        )
    for it in exposures[:_MOST_EXPOSURES]:
        console.print()
        print_indented(console, f"{it.fault.name} ({it.severity}): {it.fault.title}", "yellow")
        print_labelled(console, exposure_rows(it))
    print_rest(console, exposures[_MOST_EXPOSURES:])
