"""`make rule-mutants`: the share of weakened rules that the tests of the rules notice.

The tests are collected once. Each mutant runs in a fork, on the tests that call its function.
"""

import argparse
import ast
import gc
import multiprocessing
import os
import random
import signal
import sys
from pathlib import Path
from types import CodeType, FrameType, FunctionType

import pytest
from _pytest.runner import runtestprotocol

from benchmarks.rule_mutants.weaken import RULES, Mutant, mutants

TESTS = Path(__file__).resolve().parent.parent.parent / "tests" / "checks" / "rules"
AIM, SECONDS_A_MUTANT = 0.9, 120
_Place = tuple[str, str]  # a file's stem, and a function in it
_MUTANTS: list[Mutant] = []
_CALLERS: dict[_Place, list[pytest.Item]] = {}


def install(mutant: Mutant) -> None:
    """The function's code is swapped, so that the rule that wraps it sees the change."""
    module = ast.fix_missing_locations(ast.Module([mutant.mutated()], []))
    constants = compile(module, mutant.path, "exec").co_consts
    code = next(it for it in constants if isinstance(it, CodeType))
    for it in gc.get_objects():
        if isinstance(it, FunctionType) and _place(it.__code__) == _place(code):
            it.__code__ = code


def _place(code: CodeType) -> _Place | None:
    is_rule = os.path.dirname(code.co_filename) == str(RULES)
    return (Path(code.co_filename).stem, code.co_qualname) if is_rule else None


def passes(item: pytest.Item) -> bool:
    return not any(it.failed for it in runtestprotocol(item, log=False))


def note_callers(item: pytest.Item) -> None:
    called: set[CodeType] = set()

    def note(frame: FrameType, event: str, argument: object) -> None:
        called.add(frame.f_code)

    sys.settrace(note)
    is_sound = passes(item)
    sys.settrace(None)
    if not is_sound:
        sys.exit(f"{item.nodeid} fails with no mutant")
    for place in filter(None, map(_place, called)):
        _CALLERS.setdefault(place, []).append(item)


def is_killed(number: int) -> bool:
    mutant = _MUTANTS[number]
    if (child := os.fork()) == 0:
        signal.alarm(SECONDS_A_MUTANT)
        install(mutant)
        items = _CALLERS.get((mutant.path.stem, mutant.function.name), [])
        items.sort(key=lambda it: mutant.path.stem not in it.nodeid)
        os._exit(0 if all(map(passes, items)) else 1)
    return os.waitpid(child, 0)[1] != 0


class _Plugin:
    killed: list[bool]

    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        if session.testsfailed:
            sys.exit("the tests could not be collected")
        for item in session.items:
            note_callers(item)
        with multiprocessing.get_context("fork").Pool() as pool:
            self.killed = pool.map(is_killed, range(len(_MUTANTS)), chunksize=1)
        return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sample", type=int, help="only so many, drawn by --seed")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", default="", help="modules of the rules, with commas between")
    parser.add_argument("--tests", type=Path, nargs="+", default=[TESTS])
    given = parser.parse_args()
    every = [it for it in mutants() if not given.only or it.path.stem in given.only.split(",")]
    _MUTANTS.extend(
        random.Random(given.seed).sample(every, given.sample) if given.sample else every
    )
    plugin = _Plugin()
    pytest.main(
        [*map(str, given.tests), "-qq", "-s", "--tb=no", "-p", "no:cacheprovider"], [plugin]
    )
    for mutant, killed in zip(_MUTANTS, plugin.killed, strict=True):
        if not killed:
            print(f"survived, line {mutant.node.lineno}: {mutant.name}")
    share = sum(plugin.killed) / len(_MUTANTS)
    print(f"Killed {sum(plugin.killed)} of {len(_MUTANTS)}: {share:.1%}.")
    return int(share < AIM)


if __name__ == "__main__":
    sys.exit(main())
