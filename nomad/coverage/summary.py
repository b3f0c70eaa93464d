"""What a run reached of a server's code."""

from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass
from itertools import groupby

from allocheck.nomad.coverage.diff import Line
from allocheck.nomad.coverage.metadata import Function


@dataclass(frozen=True)
class ChangedLines:
    """The lines of a diff, as `file:line` or `file:first-last`."""

    reached: tuple[str, ...]
    unreached: tuple[str, ...]
    uncounted: tuple[str, ...]  # in no block: a declaration, or a package that counts nothing


@dataclass(frozen=True)
class Coverage:
    packages: Mapping[str, tuple[int, int]]  # the statements that ran, and all
    scheduler: tuple[int, int]  # the same, over the scheduler's packages
    unreached: tuple[str, ...]  # the scheduler's functions that never ran
    changed: ChangedLines | None = None

    @property
    def fractions(self) -> dict[str, float]:
        return {
            name: round(ran / total, 4) for name, (ran, total) in self.packages.items() if total
        }


def summarise(
    functions: Sequence[Function], ran: Set[int], changed: Mapping[Line, Set[int]] | None = None
) -> Coverage:
    def statements(some: Iterable[Function]) -> tuple[int, int]:
        blocks = [it for function in some for it in function.blocks]
        return sum(it.statements for it in blocks if it.id in ran), sum(
            it.statements for it in blocks
        )

    scheduler = [it for it in functions if it.is_scheduler]
    packages = {name: statements(own) for name, own in groupby(functions, lambda it: it.package)}
    return Coverage(
        dict(sorted(packages.items())),
        statements(scheduler),
        tuple(str(it) for it in scheduler if it.blocks and not has_run(it, ran)),
        None if changed is None else _changed_lines(changed, ran),
    )


def has_run(function: Function, ran: Set[int]) -> bool:
    return any(it.id in ran for it in function.blocks)


def _changed_lines(changed: Mapping[Line, Set[int]], ran: Set[int]) -> ChangedLines:
    return ChangedLines(
        _spans([line for line, blocks in changed.items() if blocks & ran]),
        _spans([line for line, blocks in changed.items() if blocks and not blocks & ran]),
        _spans([line for line, blocks in changed.items() if not blocks]),
    )


def _spans(lines: list[Line]) -> tuple[str, ...]:
    spans = []
    # Along consecutive lines, the line's number less its position stays the same.
    for (file, _), run in groupby(enumerate(lines), lambda it: (it[1][0], it[1][1] - it[0])):
        first, *others = (number for _, (_, number) in run)
        spans.append(f"{file}:{first}-{others[-1]}" if others else f"{file}:{first}")
    return tuple(spans)
