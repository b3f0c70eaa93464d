"""Write the vetted corpus: from itself, the fixed faults, and the corpora of other searches.

    python -m benchmarks.vet_corpus --nomad COVERAGE_BUILD 1.11.3 --corpus .allocheck simulated

A scenario is kept if it breaks no rule in any replay on any of the binaries. The first binary's
coverage and the model's states give the order. Run it again after adding a rule or a feature.
"""

import argparse
import json
import lzma
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

from allocheck.checks.judge import Judge
from allocheck.checks.rules.step import Step
from allocheck.checks.targets.choice import choose_target
from allocheck.errors import InputError, TargetError
from allocheck.fuzz.guidance.corpus import Corpus, covering
from allocheck.fuzz.guidance.marks import Entry
from allocheck.fuzz.guidance.vetted import FILE, vetted_scenarios
from allocheck.fuzz.pool import Pool
from allocheck.nomad.server import cores
from allocheck.nomad.target import NomadTarget
from allocheck.triage.catalogue import known_faults
from allocheck.triage.scenario_file import format_scenario, parse_scenario, read_scenario
from allocheck.triage.walk import Scenario
from benchmarks.vet_corpus.simulated import entry_of

_SERVERS_A_CORE = 10  # many of these scenarios wait for timers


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
            if run.violations:
                return None
            steps = map(Step, run.clusters, run.events, run.clusters[1:])
            played = (it for number, it in enumerate(steps) if number not in run.no_ops)
            reached.append(entry_of(played).marks | judge.target.coverage())
        return Entry(self.events, frozenset.intersection(*reached))


def passing(nomad: str, scenarios: Sequence[Scenario], replays: int) -> list[Entry]:
    with Pool(choose_target(nomad=nomad), cores() * _SERVERS_A_CORE) as pool:
        kept = list(filter(None, pool.each([Vet(it, replays) for it in scenarios], lambda: False)))
    print(f"{nomad}: {len(kept)} of {len(scenarios)} passed {replays} replays", flush=True)
    return kept


def by_value(entries: Sequence[Entry]) -> Iterator[Entry]:
    """Those that reach every code block, then those that reach every mark, and so again and again.
    A search that is cut short has then seen the most."""
    left = {id(it.events): it for it in entries if it.marks}  # an event need not be hashable
    while left:
        code = [Entry(it.events, frozenset(n for n in it.marks if n >= 0)) for it in left.values()]
        yield from (left.pop(id(it.events)) for it in covering(code))
        yield from (left.pop(id(it.events)) for it in covering(list(left.values())))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nomad", nargs="+", required=True, metavar="VERSION|PATH")
    parser.add_argument("--corpus", nargs="*", default=[], type=Path, help="output folders")
    parser.add_argument("--replays", type=int, default=8)
    # More than two cores play in three minutes.
    parser.add_argument("--steps", type=int, default=20_000)
    arguments = parser.parse_args()
    texts = vetted_scenarios()
    texts += (it for out in arguments.corpus for it in Corpus(out / "corpus/scenarios").stored())
    first = arguments.nomad[0]
    target = choose_target(nomad=first)
    # The scenarios of fixed faults go first, so that a gate notices one that comes back.
    fixed = (it for it in known_faults().values() if not it.is_expected_on(target.nomad_version))
    foremost = [read_scenario(path) for it in fixed for path in it.scenarios]
    candidates = [*foremost, *(parse_scenario(it.text, it.source) for it in texts)]
    distinct = {format_scenario(it): it for it in candidates}
    entries = passing(first, list(distinct.values()), 1)
    scenarios = [it.events for it in entries if it.events in foremost]
    scenarios += (it.events for it in by_value(entries) if it.events not in foremost)
    sums = accumulate(map(len, scenarios))
    scenarios = [it for it, steps in zip(scenarios, sums, strict=True) if steps <= arguments.steps]
    for nomad in arguments.nomad:
        scenarios = [it.events for it in passing(nomad, scenarios, arguments.replays)]
    lines = (json.dumps(json.loads(format_scenario(it))) for it in scenarios)
    FILE.write_bytes(lzma.compress("\n".join(lines).encode()))
    print(f"{FILE.name}: {len(scenarios)} scenarios, {sum(map(len, scenarios)):,} steps")


if __name__ == "__main__":
    main()
