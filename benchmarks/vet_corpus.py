"""Write the vetted corpus, from itself, the corpora of guided searches and the fixed faults.

    python -m benchmarks.vet_corpus --nomad COVERAGE_BUILD 1.11.3 --corpus .allocheck

A scenario is kept if it breaks no rule in any replay on any of the binaries. The first binary's
coverage and the model's states give the order. Run it again after adding a rule or a feature.
"""

import argparse
import json
import lzma
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from allocheck.checks.judge import Judge
from allocheck.checks.targets.choice import choose_target
from allocheck.errors import InputError, TargetError
from allocheck.fuzz.guidance.corpus import Corpus, covering
from allocheck.fuzz.guidance.marks import Entry, Guide
from allocheck.fuzz.guidance.vetted import FILE, vetted_scenarios
from allocheck.fuzz.pool import Pool
from allocheck.nomad.target import NomadTarget
from allocheck.triage.catalogue import faults_of, known_faults
from allocheck.triage.scenario_file import format_scenario, parse_scenario, read_scenario
from allocheck.triage.walk import Scenario


@dataclass(frozen=True)
class Vet:
    """Gives the marks that every replay reached, or None if one of them broke a rule."""

    events: Scenario
    replays: int
    seconds: float = 600

    def run(self, judge: Judge, cancelled: Callable[[], bool]) -> Entry | None:
        assert isinstance(judge.target, NomadTarget)
        reached = []
        for _ in range(self.replays):
            try:
                run = judge.play(self.events)
            except InputError:
                return Entry(self.events, frozenset())  # this release lacks a feature of it
            except TargetError:
                judge.close()
                return None
            reached.append(Guide(("code", "model")).entry(run, judge.target.coverage()).marks)
            if run.violations:
                return None
        return Entry(self.events, frozenset.intersection(*reached))


def passing(nomad: str, scenarios: Sequence[Scenario], replays: int) -> list[Entry]:
    with Pool(choose_target(nomad=nomad)) as pool:
        kept = list(filter(None, pool.each([Vet(it, replays) for it in scenarios], lambda: False)))
    print(f"{nomad}: {len(kept)} of {len(scenarios)} passed {replays} replays", flush=True)
    return kept


def by_value(entries: Sequence[Entry]) -> Iterator[Entry]:
    """Those that reach every code block, then those that reach every mark, and so again and again.
    A search that is cut short has then seen the most."""
    left = {it.events: it for it in entries if it.marks}
    while left:
        code = [Entry(it.events, frozenset(n for n in it.marks if n >= 0)) for it in left.values()]
        yield from (left.pop(it.events) for it in covering(code))
        yield from (left.pop(it.events) for it in covering(list(left.values())))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nomad", nargs="+", required=True, metavar="VERSION|PATH")
    parser.add_argument("--corpus", nargs="*", default=[], type=Path, help="output folders")
    parser.add_argument("--replays", type=int, default=3)
    arguments = parser.parse_args()
    texts = vetted_scenarios()
    texts += (it for out in arguments.corpus for it in Corpus(out / "corpus/scenarios").stored())
    scenarios = list(dict.fromkeys(parse_scenario(it.text, it.source) for it in texts))
    first, *others = arguments.nomad
    # So that a gate notices a fault which comes back.
    present = faults_of(choose_target(nomad=first).nomad_version)
    fixed = (path for it in known_faults().values() if it not in present for path in it.scenarios)
    regressions = [
        it.events for it in passing(first, list(map(read_scenario, fixed)), arguments.replays)
    ]
    found = by_value(
        passing(first, [it for it in scenarios if it not in regressions], arguments.replays)
    )
    scenarios = regressions + [it.events for it in found]
    for nomad in others:
        scenarios = [it.events for it in passing(nomad, scenarios, arguments.replays)]
    lines = (json.dumps(json.loads(format_scenario(it))) for it in scenarios)
    FILE.write_bytes(lzma.compress("\n".join(lines).encode()))
    print(f"{FILE.name}: {len(scenarios)} scenarios, {sum(map(len, scenarios)):,} steps")


if __name__ == "__main__":
    main()
