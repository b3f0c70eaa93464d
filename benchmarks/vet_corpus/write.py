"""Write the vetted corpus: from itself, the fixed faults, and the corpora of other searches.

    python -m benchmarks.vet_corpus.write COVERAGE_BUILD --nomad MAIN RELEASE --corpus OUT ...

The coverage build and the model's states give the order. Each scenario is then replayed on each of
the other binaries. It is cut short before any harmful breach, and its harmless ones are noted. Run
this again after adding a rule or a feature.
"""

import argparse
import json
import lzma
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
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
from benchmarks.vet_corpus.simulated import entry_of

_SERVERS_A_CORE = 8  # many of these scenarios wait for timers


@dataclass(frozen=True)
class Candidate(Entry):
    breaks: frozenset[str] = frozenset()
    is_foremost: bool = False
    is_new: bool = True  # else it has passed many replays already, and one more will do


@dataclass(frozen=True)
class Vet:
    candidate: Candidate
    replays: int
    seconds: float = 600

    def run(self, judge: Judge, cancelled: Callable[[], bool]) -> Candidate | None:
        assert isinstance(judge.target, NomadTarget)
        kept, clean = self.candidate, 0
        while clean < (self.replays if kept.is_new else 1) and kept.events:
            try:
                run = judge.play(kept.events, expected=kept.breaks)
            except InputError:
                return kept  # this release lacks a feature of it
            except TargetError:
                judge.close()
                return None
            if run.ended:
                kept = replace(kept, events=kept.events[: run.violations[-1].step])
                continue
            kept, clean = (
                replace(kept, breaks=kept.breaks.union(it.rule for it in run.violations)),
                clean + 1,
            )
            if not kept.marks:
                steps = enumerate(map(Step, run.clusters, run.events, run.clusters[1:]))
                played = (it for number, it in steps if number not in run.no_ops)
                kept = replace(kept, marks=entry_of(played).marks | judge.target.coverage())
        return kept if kept.events else None


def vetted(nomad: str, candidates: Sequence[Candidate], replays: int) -> list[Candidate]:
    with Pool(choose_target(nomad=nomad), cores() * _SERVERS_A_CORE) as pool:
        results = list(pool.each([Vet(it, replays) for it in candidates], lambda: False))
    pairs = zip(candidates, results, strict=True)
    whole = sum(new is not None and new.events == old.events for old, new in pairs)
    print(f"{nomad}: {whole} of {len(candidates)} are whole after {replays} replays", flush=True)
    return list(filter(None, results))


def by_value(candidates: Sequence[Candidate]) -> Iterator[Candidate]:
    """Those that reach every code block, then those that reach every mark, and so again and again.
    A search that is cut short has then seen the most."""
    yield from (it for it in candidates if it.is_foremost)
    # By identity, since an event need not be hashable.
    left = {id(it.events): it for it in candidates if it.marks and not it.is_foremost}
    while left:
        code = [Entry(it.events, frozenset(n for n in it.marks if n >= 0)) for it in left.values()]
        yield from (left.pop(id(it.events)) for it in covering(code))
        yield from (left.pop(id(it.events)) for it in covering(list(left.values())))


def write(candidates: Sequence[Candidate]) -> None:
    lines = (
        " ".join(sorted(it.breaks)) + "\t" + json.dumps(json.loads(format_scenario(it.events)))
        for it in candidates
    )
    FILE.write_bytes(lzma.compress("\n".join(lines).encode()))
    steps = sum(len(it.events) for it in candidates)
    print(f"{FILE.name}: {len(candidates)} scenarios, {steps:,} steps", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("coverage_build")
    parser.add_argument("--nomad", nargs="+", required=True, metavar="VERSION|PATH")
    parser.add_argument("--corpus", nargs="*", default=[], type=Path, help="output folders")
    parser.add_argument("--replays", type=int, default=3)
    # More than two cores play in three minutes.
    parser.add_argument("--steps", type=int, default=19_000)
    arguments = parser.parse_args()
    texts = [it for out in arguments.corpus for it in Corpus(out / "corpus/scenarios").stored()]
    found = [Candidate(parse_scenario(it.text, it.source), frozenset()) for it in texts]
    for it in vetted_scenarios():
        events = parse_scenario(it.text, it.source)
        found.append(Candidate(events, frozenset(), it.breaks, is_new=False))
    # The scenarios of fixed faults go first, so that a gate notices one that comes back.
    version = choose_target(nomad=arguments.coverage_build).nomad_version
    fixed = (it for it in known_faults().values() if not it.is_expected_on(version))
    paths = (path for it in fixed for path in it.scenarios)
    found += (Candidate(read_scenario(it), frozenset(), is_foremost=True) for it in paths)
    distinct = list({format_scenario(it.events): it for it in found}.values())
    ordered = list(by_value(vetted(arguments.coverage_build, distinct, 1)))
    sums = accumulate(len(it.events) for it in ordered)
    kept = [it for it, steps in zip(ordered, sums, strict=True) if steps <= arguments.steps]
    for nomad in arguments.nomad:
        write(kept := vetted(nomad, kept, arguments.replays))


if __name__ == "__main__":
    main()
