"""The lines that a diff changes, and the blocks that lie on them."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from unidiff.errors import UnidiffParseError
from unidiff.patch import Hunk, PatchedFile, PatchSet

from allocheck.errors import InputError
from allocheck.files import MIB, read_text
from allocheck.nomad.coverage.metadata import Function

Line = tuple[str, int]  # a file, from the root of its repository, and a line of its new version


def changed_lines(path: Path) -> list[Line]:
    """Of a unified diff's Go files, tests aside. An empty diff changes nothing."""
    # A diff holds each file's own bytes, and a file of another kind must not stop the gate.
    sections = re.split(r"(?m)^(?=diff )", read_text(path, 100 * MIB, errors="replace"))
    text = "".join(it for it in sections if not re.match(r"diff (?!.*\.go\b)", it))
    try:
        patched = PatchSet(text)
    except UnidiffParseError as error:
        raise InputError(f"--changed {path}: not a unified diff: {str(error).strip()}") from None
    if text.strip() and not (patched or sections[1:]):
        raise InputError(f"--changed {path}: not a unified diff, such as `git diff` writes")
    files: dict[str, PatchedFile] = {}
    for file in patched:
        name = file.path.strip('" ')
        if not name.endswith(".go") or name.endswith("_test.go") or file.is_removed_file:
            continue
        if files.setdefault(name, file) is not file:
            raise InputError(
                f"--changed {path}: it changes {name} twice, so its line numbers disagree; "
                "give one diff of the whole branch"
            )
    return [
        (name, number)
        for name, file in files.items()
        for number in sorted({it for hunk in file for it in _lines_of(hunk)})
    ]


def _lines_of(hunk: Hunk) -> Iterator[int]:
    """The added lines that hold code. Where lines were only removed, the line before them."""
    last, has_gap = hunk.target_start - bool(hunk.target_length), False
    for line in hunk:
        code = line.value.strip()
        is_code = bool(code.strip("{}()")) and not code.startswith("//")
        if line.is_removed:
            has_gap |= is_code
        elif line.target_line_no is not None:
            if line.is_added and is_code:
                has_gap = False
                yield line.target_line_no
            elif has_gap and line.is_context:
                has_gap = False
                yield last
            last = line.target_line_no
    if has_gap:
        yield last


def blocks_on(lines: Iterable[Line], functions: Sequence[Function]) -> dict[Line, frozenset[int]]:
    """A line outside every block, such as a declaration, has none."""
    by_file: dict[str, list[Function]] = {}
    for function in functions:
        by_file.setdefault(function.file, []).append(function)
    found, own = {}, dict[str, list[Function]]()
    for file, number in lines:
        if file not in own:
            own[file] = _functions_of(file, by_file)
        blocks = (it for function in own[file] for it in function.blocks)
        found[file, number] = frozenset(
            it.id for it in blocks if it.first_line <= number <= it.last_line
        )
    return found


def _functions_of(file: str, by_file: Mapping[str, list[Function]]) -> list[Function]:
    """The metadata puts the module's path before a file's own. Of several files that end alike,
    the diff means the one nearest to the root."""
    alike = [it for it in by_file if f"/{it}".endswith(f"/{file}")]
    return by_file[min(alike, key=len)] if alike else []
