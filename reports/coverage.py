"""A run's coverage of a server's code, in words and for `--json`."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict

from allocheck.nomad.coverage.summary import Coverage
from allocheck.reports.words import plural

_MOST_SPANS_TOLD = 30


def coverage_in_words(coverage: Coverage) -> Iterator[str]:
    ran, total = coverage.scheduler
    if total:
        yield (
            f"Coverage: {ran / total:.1%} of the scheduler's {total:,} statements ran; "
            f"{plural(len(coverage.unreached), 'function')} never did."
        )
    if changed := coverage.changed:
        if changed.unreached:
            yield f"Changed lines that were never reached: {_listed(changed.unreached)}"
        elif changed.reached:
            yield "Every changed line that counts coverage was reached."
        else:
            yield (
                "No changed line counts coverage, so the search was not aimed. A diff's paths must "
                "start at the root of the repository."
            )
        if changed.uncounted:
            yield f"Changed lines that count no coverage: {_listed(changed.uncounted)}"


def _listed(spans: Sequence[str]) -> str:
    more = len(spans) - _MOST_SPANS_TOLD
    return ", ".join(spans[:_MOST_SPANS_TOLD]) + f" and {more} more" * (more > 0)


def coverage_entry(coverage: Coverage) -> dict[str, object]:
    changed = {"changed": asdict(coverage.changed)} if coverage.changed else {}
    return {"coverage": coverage.fractions, "unreached_functions": coverage.unreached, **changed}
