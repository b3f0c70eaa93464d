"""The results of `audit`, `explain` and `what-if`: each for a terminal, and for `--json`."""

from collections.abc import Callable, Iterable, Mapping, Sequence, Sized
from dataclasses import asdict
from typing import Any, TypeVar, get_args

from rich.console import Console

from allocheck.checks.rules import RULES_BY_ID
from allocheck.checks.rules.base import Severity
from allocheck.operators.audit import Remark
from allocheck.operators.explain import MOST_MORE, Explanation, GroupPlacement
from allocheck.operators.survey import EVICTS, FITS
from allocheck.operators.what_if import Change, Move, Outcome
from allocheck.reports.terminal import print_indented, print_labelled, print_line
from allocheck.reports.words import plural
from allocheck.spec.model import Alloc
from allocheck.triage.labels import leaving

_Item = TypeVar("_Item")
_Entry = dict[str, Any]
_Version = tuple[int, ...] | None
_MOST_SHOWN = 10  # of one kind; `--json` has all
_MOST_RESEMBLED = 3


def _grouped(items: Iterable[_Item], key: Callable[[_Item], str]) -> dict[str, list[_Item]]:
    groups: dict[str, list[_Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def _print_some(console: Console, lines: Sequence[str], most: int | None = _MOST_SHOWN) -> None:
    for line in lines[:most]:
        print_line(console, f"    {line}")
    if most:
        _print_rest(console, lines[most:], indent="    ")


def _print_rest(console: Console, rest: Sized, what: str = "more", indent: str = "  ") -> None:
    """Say how many were left out, if any were."""
    if rest:
        print_line(console, f"{indent}and {len(rest)} {what}, which --json lists", "dim")


def _alloc_entries(allocs: Iterable[Alloc]) -> list[_Entry]:
    return [{"id": it.id, "name": it.name, "node": it.node} for it in allocs]


def _summary(remark: Remark) -> str:
    return f"{remark.violation.expected}; {remark.violation.observed}"


def remark_entry(remark: Remark, version: _Version) -> _Entry:
    """An audit's finding or note, with the keys that every command's `findings` have."""
    rule = remark.violation.rule
    return {
        "id": remark.id,
        "rule": rule,
        "summary": _summary(remark),
        "known": False,
        "events": None,
        "scenario": None,
        "allocations": _alloc_entries(remark.allocs),
        "severity": RULES_BY_ID[rule].severity,
        "trigger": None,
        "catalogue": None,
        "resembles": [fault.name for fault in leaving(rule, version)],
    } | ({"may_be_legal": remark.excuse} if remark.excuse else {})


def print_findings(console: Console, findings: Iterable[Remark], version: _Version) -> None:
    """An audit's, grouped by ID, the worst first. Several IDs get an index."""
    by_id = _grouped(findings, lambda it: it.id)
    rules = {key: RULES_BY_ID[alike[0].violation.rule] for key, alike in by_id.items()}
    order = sorted(by_id, key=lambda it: get_args(Severity).index(rules[it].severity))
    for key in order if len(order) > 1 else ():
        print_line(console, f"{rules[key].severity:<9}{key} ({len(by_id[key])})", "bold")
    for key in order:
        console.print()
        print_line(console, key, "bold red")
        print_indented(console, rules[key].statement)
        for each in by_id[key][:_MOST_SHOWN]:
            console.print()
            rows = {"Expected": each.violation.expected, "Observed": each.violation.observed}
            ids = ", ".join(alloc.id[:8] for alloc in each.allocs)
            print_labelled(console, rows | ({"IDs": ids} if ids else {}))
        _print_rest(console, by_id[key][_MOST_SHOWN:])
        console.print()
        faults = leaving(rules[key].id, version)
        for fault in faults[:_MOST_RESEMBLED]:
            fixed = f" (fixed in {fault.fixed_in[0]})" if fault.fixed_in else ""
            text = f"Resembles {fault.name}: {fault.title}{fixed}. {fault.link or ''}"
            print_indented(console, text.rstrip())
        _print_rest(console, faults[_MOST_RESEMBLED:], "more faults")
        if not faults:
            print_line(console, "  It resembles no catalogued fault.")


def print_notes(console: Console, notes: Iterable[Remark]) -> None:
    """An audit's breaches that may be legal, grouped by why."""
    for excuse, alike in _grouped(notes, lambda it: it.excuse).items():
        console.print()
        print_line(console, f"Note. This may be legal, since {excuse}:", "yellow")
        _print_some(console, [_summary(it) for it in alike])


def print_gaps(console: Console, gaps: Mapping[str, Sequence[str]], caveats: Iterable[str]) -> None:
    """`gaps` has, by job, what is not modelled."""
    by_gap: dict[str, list[str]] = {}
    for job_id, each in sorted(gaps.items()):
        for gap in each:
            by_gap.setdefault(gap, []).append(job_id)
    for gap, jobs in sorted(by_gap.items()):
        more = f" and {len(jobs) - _MOST_SHOWN} more" * (len(jobs) > _MOST_SHOWN)
        print_line(
            console, f"Not modelled: {gap} ({', '.join(jobs[:_MOST_SHOWN])}{more})", "yellow"
        )
    for caveat in caveats:
        print_line(console, f"{caveat[:1].upper()}{caveat[1:]}.", "yellow")


def explanation_entry(explanation: Explanation) -> _Entry:
    return {
        "job": explanation.job.id,
        "placeable": explanation.placeable,
        "runs": explanation.runs,
        "placed_in_runs": explanation.placed_in,
        "preempted": _alloc_entries(explanation.victims),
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
    job_id, most = explanation.job.id, None if whole else _MOST_SHOWN
    for each in explanation.groups:
        print_line(console, f"{job_id}.{each.group.name}: {_placement_in_words(each)}", "bold")
        nodes = _grouped(each.verdicts, lambda it: it.reason)
        for reason in sorted(nodes, key=lambda it: (it != FITS, it != EVICTS, -len(nodes[it]), it)):
            style = "green" if reason in (FITS, EVICTS) else "yellow"
            print_line(console, f"  {reason} ({plural(len(nodes[reason]), 'node')})", style)
            _print_some(console, [f"{it.node}: {it.detail}" for it in nodes[reason]], most)
        console.print()
    if explanation.victims:
        print_line(console, "It would preempt:", "bold")
        _print_some(console, [it.address for it in explanation.victims], most)
        console.print()
    verdict = "can be placed." if explanation.placeable else "cannot be placed in full."
    if 0 < explanation.placed_in < explanation.runs:
        verdict += f" It was placed in {explanation.placed_in} of {explanation.runs} runs."
    print_line(console, f"{job_id} {verdict}", "bold")


def _placement_in_words(it: GroupPlacement) -> str:
    wanted = "on every node" if it.more is None else f"count {it.group.count}"
    parts = [wanted, f"{len(it.placed)} would be placed"]
    if it.refused:
        parts.append("not all that it needs")
    elif it.more is not None:
        parts.append(f"{'at least ' if it.more == MOST_MORE else ''}{it.more} more would fit")
    return ", ".join(parts)


def outcomes_entry(change: Change, outcomes: Iterable[Outcome]) -> _Entry:
    return {"change": change.title, "outcomes": [asdict(outcome) for outcome in outcomes]}


def print_outcomes(
    console: Console, change: Change, outcomes: Sequence[Outcome], *, brief: bool
) -> None:
    runs = sum(outcome.runs for outcome in outcomes)
    print_line(console, change.title, "bold")
    for outcome in outcomes[:_MOST_SHOWN]:
        said = f"unplaced: {_counts(outcome.unplaced)}" if outcome.unplaced else "all is placed"
        said += f"; preempted: {_counts(outcome.preempted)}" if outcome.preempted else ""
        style = "red" if outcome.unplaced else "yellow" if outcome.preempted else "green"
        print_line(console, f"  {outcome.runs} of {plural(runs, 'run')}: {said}", style)
        if not brief:
            _print_some(console, [_in_words(move) for move in outcome.moves], 2 * _MOST_SHOWN)
    _print_rest(console, outcomes[_MOST_SHOWN:], "rarer outcomes")


def _counts(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count} of {group}" for group, count in counts.items())


def _in_words(move: Move) -> str:
    if move.origin is None:
        return f"{move.name} is placed on {move.destination}"
    if move.destination in (None, move.origin):
        return f"{move.name} {'is replaced' if move.destination else 'ends'} on {move.origin}"
    return f"{move.name} moves from {move.origin} to {move.destination}"
