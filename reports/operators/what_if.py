"""What a loss or a change would move, evict or strand, why, and what would mend that."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict

from rich.console import Console

from allocheck.operators.remedies import Remedy
from allocheck.operators.survey import Reason
from allocheck.operators.what_if import Case, Move, Outcome
from allocheck.reports.operators.common import (
    MOST_SHOWN,
    Entry,
    certainty_entry,
    doubt_in_words,
    print_doubt,
    print_rest,
    print_some,
    some_of,
)
from allocheck.reports.terminal import print_line
from allocheck.reports.words import plural

_MOST_REASONS = 3
_MOST_IN_BRIEF = 3


def case_entry(case: Case) -> Entry:
    outcomes = [asdict(outcome) for outcome in case.outcomes]
    return {"change": case.loss.title, "outcomes": outcomes} | certainty_entry(list(case.doubts))


def doubts_of(cases: Sequence[Case]) -> list[str]:
    return list(dict.fromkeys(doubt for case in cases for doubt in case.doubts))


def answer_in_words(cases: Sequence[Case]) -> str:
    if doubts := doubts_of(cases):
        return doubt_in_words("what-if", "whether all would be placed", doubts)
    if len(cases) == 1:
        return "Work can be left unplaced." if cases[0].strands else "All is placed in every run."
    return verdict_in_words(cases)


def verdict_in_words(cases: Sequence[Case]) -> str:
    harmful = sum(it.strands for it in cases)
    return f"{harmful} of {plural(len(cases), 'failure')} can leave work unplaced."


def print_cases(console: Console, cases: Sequence[Case], *, brief: bool) -> None:
    if doubts_of(cases):
        print_doubt(console, answer_in_words(cases))
    most = _MOST_IN_BRIEF if brief else MOST_SHOWN
    for case in cases:
        print_line(console, case.loss.title, "bold")
        for outcome in case.outcomes[:most]:
            style = "red" if outcome.unplaced else "yellow" if outcome.preempted else "green"
            print_line(console, f"  {outcome_in_words(outcome, case)}", style)
            print_some(console, list(whys_in_words(outcome)), most)
            print_some(console, list(remedies_in_words(outcome)))
            if not brief:
                print_some(console, [move_in_words(it) for it in outcome.moves], 2 * MOST_SHOWN)
        print_rest(console, case.outcomes[most:], "rarer outcomes")


def outcome_in_words(outcome: Outcome, case: Case) -> str:
    said = f"unplaced: {_counts(outcome.unplaced)}" if outcome.unplaced else "all is placed"
    said += f"; preempted: {_counts(outcome.preempted)}" if outcome.preempted else ""
    return f"{outcome.runs} of {plural(sum(it.runs for it in case.outcomes), 'run')}: {said}"


def _counts(counts: Mapping[str, int]) -> str:
    said = [f"{count} of {group}" for group, count in counts.items()]
    more = f", and {sum([*counts.values()][MOST_SHOWN:])} of other groups" * (
        len(said) > MOST_SHOWN
    )
    return ", ".join(said[:MOST_SHOWN]) + more


def whys_in_words(outcome: Outcome) -> Iterator[str]:
    for group, reasons in outcome.why.items():
        yield f"{group} finds no node: {'; '.join(map(_reason, reasons[:_MOST_REASONS]))}"


def _reason(it: Reason) -> str:
    return f"{it.reason} ({plural(it.nodes, 'node')}; {it.node}: {it.detail})"


def remedies_in_words(outcome: Outcome) -> Iterator[str]:
    if outcome.remedies is None:
        return
    for it in outcome.remedies:
        yield _remedy(it, is_whole=len(it.houses) == len(outcome.unplaced))
    if left := set(outcome.unplaced).difference(*(it.houses for it in outcome.remedies)):
        yield f"No copies of a node were found to house {some_of(sorted(left))}"


def _remedy(it: Remedy, *, is_whole: bool) -> str:
    count = "1 copy" if it.copies == 1 else f"{it.copies} copies"
    what = "all of it" if is_whole else some_of(it.houses)
    return f"{count} of {it.node} would house {what} (--add {it.node}={it.copies})"


def move_in_words(move: Move) -> str:
    if move.origin is None:
        return f"{move.name} is placed on {move.destination}"
    if move.destination in (None, move.origin):
        return f"{move.name} {'is replaced' if move.destination else 'ends'} on {move.origin}"
    return f"{move.name} moves from {move.origin} to {move.destination}"
