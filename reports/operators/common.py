"""What the operators' answers share: long lists cut short, doubts, and what is not modelled."""

from collections.abc import Iterable, Mapping, Sequence, Sized
from typing import Any

from rich.console import Console

from allocheck.reports.terminal import print_line
from allocheck.reports.text import plain
from allocheck.spec.model import Alloc

Entry = dict[str, Any]
MOST_SHOWN = 10  # of one kind; `--json` has all
_MOST_DOUBTS = 5


def some_of(names: Sequence[str]) -> str:
    more = f" and {len(names) - MOST_SHOWN} more" * (len(names) > MOST_SHOWN)
    return ", ".join(names[:MOST_SHOWN]) + more


def print_some(console: Console, lines: Sequence[str], most: int | None = MOST_SHOWN) -> None:
    for line in lines[:most]:
        print_line(console, f"    {line}")
    if most:
        print_rest(console, lines[most:], indent="    ")


def print_rest(console: Console, rest: Sized, what: str = "more", indent: str = "  ") -> None:
    """Say how many were left out, if any were."""
    if rest:
        print_line(console, f"{indent}and {len(rest)} {what}, which --json lists", "dim")


def alloc_entries(allocs: Iterable[Alloc]) -> list[Entry]:
    return [{"id": it.id, "name": it.name, "node": it.node} for it in allocs]


def print_gaps(console: Console, gaps: Mapping[str, Sequence[str]], caveats: Iterable[str]) -> None:
    """`gaps` has, by job, what is not modelled."""
    by_gap: dict[str, list[str]] = {}
    for job_id, each in sorted(gaps.items()):
        for gap in each:
            by_gap.setdefault(gap, []).append(job_id)
    for gap, jobs in sorted(by_gap.items()):
        print_line(console, f"Not modelled: {gap} ({some_of(jobs)})", "yellow")
    for caveat in caveats:
        print_line(console, f"{caveat[:1].upper()}{caveat[1:]}.", "yellow")


def certainty_entry(doubts: Sequence[str]) -> Entry:
    return {"certain": not doubts, "depends_on": list(doubts)}


def doubt_in_words(subject: str, question: str, doubts: Sequence[str]) -> str:
    more = f"; and {len(doubts) - _MOST_DOUBTS} more" * (len(doubts) > _MOST_DOUBTS)
    listed = "; ".join(doubts[:_MOST_DOUBTS])
    return f"{subject}: cannot tell {question}. It depends on {listed}{more}."


def print_doubt(console: Console, sentence: str) -> None:
    """As an answer's first line, and on one line however long it is."""
    console.print(plain(sentence, "bold yellow"), soft_wrap=True)
    print_line(console, "What follows goes by what is modelled.", "yellow")
    console.print()
