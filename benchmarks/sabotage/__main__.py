"""`make sabotage`: the share of damaged steps that a rule objects to, by kind and circumstance."""

import argparse
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from benchmarks.sabotage.damage import KINDS
from benchmarks.sabotage.run import CIRCUMSTANCES, Case, cases

OVERALL, EACH = 0.99, 0.95


def share(counted: list[Case]) -> float:
    return sum(it.rule is not None for it in counted) / len(counted)


def cell(counted: list[Case]) -> str:
    missed = sum(it.rule is None for it in counted)
    return f"{len(counted) - missed}/{len(counted)}" if missed else f"{len(counted) or '-'}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--scenarios", type=int, default=2000)
    parser.add_argument("--misses", action="store_true", help="list each one")
    given = parser.parse_args()
    with ProcessPoolExecutor() as pool:
        played = pool.map(partial(cases, given.seed), range(given.scenarios), chunksize=10)
        every = [case for each in played for case in each]
    counted, low = [it for it in every if not it.is_legal], []
    print(f"| Damage | {' | '.join(CIRCUMSTANCES)} |\n|---|{'--:|' * len(CIRCUMSTANCES)}")
    for kind in KINDS:
        own = [it for it in counted if it.kind == kind]
        row = {name: [it for it in own if name in it.circumstances] for name in CIRCUMSTANCES}
        print(f"| {kind} | {' | '.join(map(cell, row.values()))} |")
        low += [f"{kind} ({name})" for name, it in row.items() if it and share(it) < EACH]
    print(f"\nCaught {cell(counted)}: {share(counted):.2%}.")
    print(f"Left out as legal: {len(every) - len(counted)}.")
    print(f"Under {EACH:.0%}: {', '.join(low) or 'none'}.")
    for it in counted if given.misses else ():
        if it.rule is None:
            print(f"missed: {it.kind}; scenario {it.scenario}, step {it.step}; {it.circumstances}")
    return 1 if low or share(counted) < OVERALL else 0


if __name__ == "__main__":
    sys.exit(main())
