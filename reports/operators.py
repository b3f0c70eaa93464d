"""Audits, explanations and what-ifs, for a terminal and as JSON."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from typing import Any, get_args

from rich.console import Console

from allocheck.checks.rules import RULES_BY_ID
from allocheck.checks.rules.base import Severity
from allocheck.operators.audit import Remark
from allocheck.operators.explain import MOST_MORE, Explanation, GroupAccount
from allocheck.operators.survey import EVICTS, FITS, Verdict
from allocheck.operators.what_if import Change, Move, Outcome
from allocheck.reports.terminal import print_indented, print_labelled
from allocheck.reports.text import plain
from allocheck.reports.words import plural
from allocheck.triage.labels import leaving

_Entry = dict[str, Any]
_Version = tuple[int, ...] | None
_MOST_SHOWN = 10  # of one kind; `--json` has all
_MOST_RESEMBLED = 3


def _say(console: Console, text: str = "", style: str = "") -> None:
    console.print(plain(text, style), soft_wrap=True)


def _print_some(console: Console, lines: Sequence[str], most: int | None = _MOST_SHOWN) -> None:
    for line in lines[:most]:
        _say(console, f"    {line}")
    if most and len(lines) > most:
        _say(console, f"    and {len(lines) - most} more, which --json lists", "dim")


def remark_entry(remark: Remark, version: _Version) -> _Entry:
    violation = remark.violation
    return {
        "id": remark.id,
        "rule": violation.rule,
        "summary": f"{violation.expected}; {violation.observed}",
        "known": False,
        "events": None,
        "scenario": None,
        "allocations": [{"id": it.id, "name": it.name, "node": it.node} for it in remark.allocs],
        "severity": RULES_BY_ID[violation.rule].severity,
        "trigger": None,
        "catalogue": None,
        "resembles": [fault.name for fault in leaving(violation.rule, version)],
    } | ({"may_be_legal": remark.excuse} if remark.excuse else {})


def print_findings(console: Console, findings: Iterable[Remark], version: _Version) -> None:
    by_id: dict[str, list[Remark]] = {}
    for each in findings:
        by_id.setdefault(each.id, []).append(each)
    severities = {key: RULES_BY_ID[it[0].violation.rule].severity for key, it in by_id.items()}
    order = sorted(by_id, key=lambda it: get_args(Severity).index(severities[it]))
    for finding_id in order if len(order) > 1 else ():
        _say(console, f"{severities[finding_id]:<9}{finding_id} ({len(by_id[finding_id])})", "bold")
    for finding_id in order:
        alike = by_id[finding_id]
        _say(console)
        _say(console, finding_id, "bold red")
        print_indented(console, plain(RULES_BY_ID[alike[0].violation.rule].statement))
        for each in alike[:_MOST_SHOWN]:
            _say(console)
            rows = {"Expected": each.violation.expected, "Observed": each.violation.observed}
            ids = ", ".join(alloc.id[:8] for alloc in each.allocs)
            print_labelled(console, rows | ({"IDs": ids} if ids else {}))
        if len(alike) > _MOST_SHOWN:
            _say(console, f"  and {len(alike) - _MOST_SHOWN} more, which --json lists", "dim")
        _say(console)
        faults = leaving(alike[0].violation.rule, version)
        for fault in faults[:_MOST_RESEMBLED]:
            fixed = f" (fixed in {fault.fixed_in[0]})" if fault.fixed_in else ""
            text = f"Resembles {fault.name}: {fault.title}{fixed}. {fault.link or ''}"
            print_indented(console, plain(text.rstrip()))
        if more := len(faults[_MOST_RESEMBLED:]):
            _say(console, f"  and {more} more faults, which --json lists", "dim")
        if not faults:
            _say(console, "  It resembles no catalogued fault.")


def print_notes(console: Console, notes: Iterable[Remark]) -> None:
    by_excuse: dict[str, list[str]] = {}
    for each in notes:
        line = f"{each.violation.expected}; {each.violation.observed}"
        by_excuse.setdefault(each.excuse, []).append(line)
    for excuse, lines in by_excuse.items():
        _say(console)
        _say(console, f"Note. This may be legal, since {excuse}:", "yellow")
        _print_some(console, lines)


def print_gaps(console: Console, gaps: Mapping[str, Sequence[str]], caveats: Iterable[str]) -> None:
    """`gaps` has, by job, what is not modelled."""
    by_gap: dict[str, list[str]] = {}
    for job_id, each in sorted(gaps.items()):
        for gap in each:
            by_gap.setdefault(gap, []).append(job_id)
    for gap, jobs in sorted(by_gap.items()):
        more = f" and {len(jobs) - _MOST_SHOWN} more" * (len(jobs) > _MOST_SHOWN)
        _say(console, f"Not modelled: {gap} ({', '.join(jobs[:_MOST_SHOWN])}{more})", "yellow")
    for caveat in caveats:
        _say(console, f"{caveat[:1].upper()}{caveat[1:]}.", "yellow")


def _by_reason(verdicts: Iterable[Verdict]) -> dict[str, list[Verdict]]:
    found: dict[str, list[Verdict]] = {}
    for verdict in verdicts:
        found.setdefault(verdict.reason, []).append(verdict)
    order = sorted(found, key=lambda it: (it != FITS, it != EVICTS, -len(found[it]), it))
    return {reason: found[reason] for reason in order}


def explanation_entry(explanation: Explanation) -> _Entry:
    return {
        "job": explanation.job.id,
        "placeable": explanation.placeable,
        "runs": explanation.runs,
        "placed_in_runs": explanation.placed_in,
        "preempted": [
            {"id": it.id, "name": it.name, "node": it.node} for it in explanation.victims
        ],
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
    for account in explanation.groups:
        _say(console, f"{explanation.job.id}.{account.group.name}: {_account(account)}", "bold")
        for reason, verdicts in _by_reason(account.verdicts).items():
            style = "green" if reason in (FITS, EVICTS) else "yellow"
            _say(console, f"  {reason} ({plural(len(verdicts), 'node')})", style)
            lines = [f"{it.node}: {it.detail}" for it in verdicts]
            _print_some(console, lines, None if whole else _MOST_SHOWN)
        _say(console)
    if explanation.victims:
        _say(console, "It would preempt:", "bold")
        _print_some(
            console, [it.address for it in explanation.victims], None if whole else _MOST_SHOWN
        )
        _say(console)
    verdict = "can be placed" if explanation.placeable else "cannot be placed in full"
    sure = explanation.placed_in in (0, explanation.runs)
    odds = f" It was placed in {explanation.placed_in} of {explanation.runs} runs." * (not sure)
    _say(console, f"{explanation.job.id} {verdict}.{odds}", "bold")


def _account(account: GroupAccount) -> str:
    wanted = "on every node" if account.more is None else f"count {account.group.count}"
    parts = [wanted, f"{len(account.placed)} would be placed"]
    if account.refused:
        parts.append("not all that it needs")
    elif account.more is not None:
        parts.append(f"{'at least ' * (account.more == MOST_MORE)}{account.more} more would fit")
    return ", ".join(parts)


def outcomes_entry(change: Change, outcomes: Iterable[Outcome]) -> _Entry:
    return {"change": change.title, "outcomes": [asdict(outcome) for outcome in outcomes]}


def print_outcomes(
    console: Console, change: Change, outcomes: Sequence[Outcome], *, brief: bool
) -> None:
    runs = sum(outcome.runs for outcome in outcomes)
    _say(console, change.title, "bold")
    for outcome in outcomes[:_MOST_SHOWN]:
        parts = [f"unplaced: {_counts(outcome.unplaced)}" if outcome.unplaced else "all is placed"]
        parts += [f"preempted: {_counts(outcome.preempted)}"] * bool(outcome.preempted)
        style = "red" if outcome.unplaced else "yellow" if outcome.preempted else "green"
        _say(console, f"  {outcome.runs} of {plural(runs, 'run')}: {'; '.join(parts)}", style)
        if not brief:
            _print_some(console, [_in_words(move) for move in outcome.moves], 2 * _MOST_SHOWN)
    if len(outcomes) > _MOST_SHOWN:
        _say(
            console,
            f"  and {len(outcomes) - _MOST_SHOWN} rarer outcomes, which --json lists",
            "dim",
        )


def _counts(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count} of {group}" for group, count in counts.items())


def _in_words(move: Move) -> str:
    if move.origin is None:
        return f"{move.name} is placed on {move.destination}"
    if move.destination in (None, move.origin):
        return f"{move.name} {'is replaced' if move.destination else 'ends'} on {move.origin}"
    return f"{move.name} moves from {move.origin} to {move.destination}"
