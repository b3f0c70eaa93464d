"""Whether a job can be placed, and each node's verdict."""

from dataclasses import asdict

from rich.console import Console

from allocheck.checks.rules.allocs import grouped
from allocheck.operators.explain import MOST_MORE, Explanation, GroupPlacement
from allocheck.operators.survey import EVICTS, FITS
from allocheck.reports.operators.common import (
    MOST_SHOWN,
    Entry,
    alloc_entries,
    certainty_entry,
    doubt_in_words,
    print_doubt,
    print_some,
)
from allocheck.reports.terminal import print_line
from allocheck.reports.words import plural


def explanation_entry(explanation: Explanation) -> Entry:
    return certainty_entry(explanation.doubts) | {
        "job": explanation.job.id,
        "placeable": explanation.placeable,
        "runs": explanation.runs,
        "placed_in_runs": explanation.placed_in,
        "preempted": alloc_entries(explanation.victims),
        "groups": [
            {
                "name": each.group.name,
                "count": each.group.count,
                "refused": each.refused,
                "placed": [{"name": it.name, "node": it.node} for it in each.placed],
                "more": each.more,
                "nodes": [
                    asdict(it) | {"fits": it.reason in (FITS, EVICTS)} for it in each.verdicts
                ],
            }
            for each in explanation.groups
        ],
    }


def print_explanation(console: Console, explanation: Explanation, *, whole: bool) -> None:
    """Each group's nodes by their reasons: those that fit first, and then the commonest."""
    job_id, most = explanation.job.id, None if whole else MOST_SHOWN
    if explanation.doubts:
        print_doubt(console, answer_in_words(explanation))
    for each in explanation.groups:
        print_line(console, f"{job_id}.{each.group.name}: {placement_in_words(each)}", "bold")
        nodes = grouped(each.verdicts, lambda it: it.reason)
        for reason in sorted(nodes, key=lambda it: (it != FITS, it != EVICTS, -len(nodes[it]), it)):
            style = "green" if reason in (FITS, EVICTS) else "yellow"
            print_line(console, f"  {reason} ({plural(len(nodes[reason]), 'node')})", style)
            print_some(console, [f"{it.node}: {it.detail}" for it in nodes[reason]], most)
        console.print()
    if explanation.victims:
        print_line(console, "It would preempt:", "bold")
        print_some(console, [it.address for it in explanation.victims], most)
        console.print()
    print_line(console, verdict_in_words(explanation), "bold")


def answer_in_words(it: Explanation) -> str:
    if it.doubts:
        return doubt_in_words(it.job.id, "whether it can be placed", it.doubts)
    return verdict_in_words(it)


def verdict_in_words(it: Explanation) -> str:
    verdict = f"{it.job.id} {'can be placed' if it.placeable else 'cannot be placed in full'}."
    if 0 < it.placed_in < it.runs:
        verdict += f" It was placed in {it.placed_in} of {it.runs} runs."
    return f"By what is modelled, {verdict}" if it.doubts else verdict


def placement_in_words(it: GroupPlacement) -> str:
    wanted = "on every node" if it.more is None else f"count {it.group.count}"
    parts = [wanted, f"{len(it.placed)} would be placed"]
    if it.refused:
        parts.append("not all that it needs")
    elif it.more is not None:
        parts.append(f"{'at least ' if it.more == MOST_MORE else ''}{it.more} more would fit")
    return ", ".join(parts)
