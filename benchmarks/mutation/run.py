"""`make mutants`: the share of a seeded sample of impl/'s mutants that differential fuzzing kills.

mutmut makes the mutants. Its own runner would play the reference again for each; here the
reference plays once, and each mutant is imported in a fork that holds the recorded runs.
"""

import argparse
import difflib
import gc
import importlib
import multiprocessing
import os
import random
import resource
import signal
import sys
import tempfile
import tomllib
from contextlib import chdir
from importlib.machinery import SourceFileLoader
from pathlib import Path
from typing import NamedTuple

from libcst import FunctionDef

from benchmarks.mutation.runs import Recorded, round_of

HERE = Path(__file__).resolve().parent
IMPL = HERE.parent.parent / "impl"
SECONDS_A_SCENARIO, MOST_BYTES = 20, 8 << 30  # past either, a mutant counts as killed
RUNS: list[Recorded] = []


class Mutant(NamedTuple):
    module: str
    source: str
    change: str  # its function and its changed lines, which survive edits elsewhere


def sampled(seed: int, size: int) -> tuple[list[Mutant], int]:
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        Path("setup.cfg").write_text("[mutmut]\nsource_paths=.\n")  # it will not load without one
        from mutmut.mutation.file_mutation import create_mutations

        every = []
        for path in sorted(IMPL.glob("*.py")):
            tree, mutations, *_ = create_mutations(path.name, path.read_text())
            every += [
                (path.stem, tree, it)
                for it in mutations
                if isinstance(it.contained_by_top_level_function, FunctionDef)
            ]
    mutants = []
    for module, tree, mutation in random.Random(seed).sample(every, size):
        source = tree.deep_replace(mutation.original_node, mutation.mutated_node).code
        difference = difflib.unified_diff(
            (IMPL / f"{module}.py").read_text().splitlines(), source.splitlines(), n=0
        )
        lines = " ".join(f"{it[0]} {it[1:]}" for it in list(difference)[2:] if it[0] in "+-")
        place = f"{module}.{mutation.contained_by_top_level_function.name.value}"
        mutants.append(Mutant(module, source, f"{place}: {' '.join(lines.split())}"))
    return mutants, len(every)


def agrees(mutant: Mutant) -> bool:
    usual = SourceFileLoader.get_code

    def get_code(loader: SourceFileLoader, name: str) -> object:
        is_mutated = name == f"allocheck.impl.{mutant.module}"
        return compile(mutant.source, name, "exec") if is_mutated else usual(loader, name)

    SourceFileLoader.get_code = get_code
    for name in [it for it in sys.modules if it.startswith("allocheck.impl")]:
        del sys.modules[name]
    scheduler = importlib.import_module("allocheck.impl.scheduler").Implementation()
    for run in RUNS:
        signal.alarm(SECONDS_A_SCENARIO)
        if scheduler.reset().allocs or any(scheduler.apply(it) != cluster for it, cluster in run):
            return False
    return True


def survives(mutant: Mutant) -> bool:
    if not (child := os.fork()):
        try:
            resource.setrlimit(resource.RLIMIT_AS, (MOST_BYTES, MOST_BYTES))
            os._exit(not agrees(mutant))
        finally:
            os._exit(1)
    return os.waitpid(child, 0)[1] == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--sample", type=int, default=300)
    parser.add_argument("--rounds", type=int, default=200, help="of 28 scenarios each")
    options = parser.parse_args()
    sample, population = sampled(options.seed, options.sample)
    equivalent = tomllib.loads((HERE / "equivalent.toml").read_text())
    tried = [mutant for mutant in sample if mutant.change not in equivalent]
    gc.disable()
    forking = multiprocessing.get_context("fork")
    with forking.Pool() as pool:
        RUNS.extend(run for runs in pool.imap(round_of, range(options.rounds)) for run in runs)
    gc.freeze()
    gc.enable()
    survivors = 0
    with forking.Pool() as pool:
        unchanged = Mutant("none", "", "")
        for mutant, survived in zip(
            [unchanged, *tried], pool.imap(survives, [unchanged, *tried]), strict=True
        ):
            if mutant is unchanged and not survived:
                print("The implementation disagrees with the reference even when it is unchanged.")
                return 2
            if survived and mutant is not unchanged:
                survivors += 1
                print(f"SURVIVED: {mutant.change}", flush=True)
    share = 1 - survivors / len(tried)
    print(
        f"{len(sample)} of {population} mutants (seed {options.seed}), on {sum(map(len, RUNS)):,} "
        f"steps: {len(tried) - survivors} killed, {len(sample) - len(tried)} equivalent, "
        f"{survivors} survived: {share:.1%} killed."
    )
    return 0 if share >= 0.95 else 1


if __name__ == "__main__":
    sys.exit(main())
