"""Short scenarios that reach the model's rare states, found on the implementation.

    python -m benchmarks.vet_corpus.simulated VERSION OUT [--features A B]

A search of a real server is too slow to get to them, and cannot afford to shorten what it finds.
Only what the vetted corpus does not reach yet is written.
"""

import argparse
import random
import zlib
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import lru_cache, partial
from pathlib import Path

from allocheck.checks.rules.step import Step
from allocheck.checks.witnesses import witnessed
from allocheck.files import write_atomically
from allocheck.fuzz.engines.play import unjudged_steps
from allocheck.fuzz.generator import Look, generate
from allocheck.fuzz.generator.mutation import Mutator, with_subjects
from allocheck.fuzz.generator.source import RandomSource
from allocheck.fuzz.guidance.corpus import Corpus, covering
from allocheck.fuzz.guidance.marks import Entry, model_states
from allocheck.fuzz.guidance.vetted import vetted_scenarios
from allocheck.nomad.binaries import version_in
from allocheck.nomad.features import features_of
from allocheck.spec.model import Alloc, Job
from allocheck.spec.model.events import Event, RunJob
from allocheck.spec.preemption.priorities import may_evict
from allocheck.target import Feature
from allocheck.triage.ingredients import ingredients
from allocheck.triage.scenario_file import format_scenario, parse_scenario
from allocheck.triage.walk import Scenario

_A_ROUND, _SEEDS = 50, (1, 2)  # scenarios


def simulated(features: frozenset[Feature], turns: Sequence[Feature]) -> list[Scenario]:
    """Each is as short as it can be, for the marks that no earlier one has."""
    with ProcessPoolExecutor() as pool:
        found = (it for own in pool.map(partial(_search, features, turns), _SEEDS) for it in own)
        vetted = (parse_scenario(it.text, it.source) for it in vetted_scenarios())
        known = pool.map(_played, vetted, chunksize=20)
        wanted, seen = [], {mark for it in known for mark in it.marks}
        for entry in covering([Entry(it.events, it.marks - seen) for it in found]):
            wanted.append(Entry(entry.events, entry.marks - seen))
            seen |= entry.marks
        return list(pool.map(_shortened, wanted, chunksize=20))


def _search(features: frozenset[Feature], turns: Sequence[Feature], seed: int) -> list[Entry]:
    """Each of `turns` is in every scenario of one round, and the next round varies the corpus."""
    corpus, draw = Corpus(Path()), random.Random(seed)
    for turn in range(2 * len(turns)):
        fresh = partial(generate, always={turns[turn // 2]})
        generator = Mutator(tuple(corpus.pick(draw, 10))).generate if turn % 2 else fresh
        for number in range(turn * _A_ROUND, (turn + 1) * _A_ROUND):
            steps = unjudged_steps(RandomSource(seed, number), features, generator)
            corpus.add(entry_of(steps), keep_on_disk=False)
    return corpus.entries


def _shortened(wanted: Entry) -> Scenario:
    events = wanted.events
    for size in (8, 3, 1):
        for start in reversed(range(0, len(events), size)):
            entry = _played(events[:start] + events[start + size :])
            events = entry.events if wanted.marks <= entry.marks else events
    return events


def _played(events: Scenario) -> Entry:
    return entry_of(unjudged_steps(RandomSource(0, 0), frozenset(), partial(_replaying, events)))


def _replaying(events: Scenario, source: object, features: object, look: Look) -> Iterator[Event]:
    return with_subjects(events, look)


def entry_of(steps: Iterable[Step]) -> Entry:
    events, words = [], set[str]()
    for step in steps:
        events.append(step.event)
        words.update(
            model_states(step.event, step.before, step.after), witnessed(step), _uses(step)
        )
    return Entry(tuple(events), frozenset(-1 - zlib.crc32(it.encode()) for it in words))


def _uses(step: Step) -> Iterator[str]:
    """Each thing that the scheduler did, with each ingredient of the job that it did it for."""
    done = [("updated", new.job) for _, new in step.updated]
    done += [(it.desired, it.job) for it in step.stopped]
    done += [(f"placed {_origin(step, it)}", it.job) for it in step.placed]
    done += [
        ("refused", step.after.jobs[it]) for it in step.after.refusals if it in step.after.jobs
    ]
    return (f"{what} {job.per_node} {it}" for what, job in set(done) for it in _ingredients(job))


def _origin(step: Step, alloc: Alloc) -> str:
    """Whether it is a replacement, and how many it evicted and spared, up to "several"."""
    others = (it for it in step.after.allocs_on(alloc.node) if alloc.victims and it.live)
    spared = sum(may_evict(alloc.job, it) for it in others)
    return f"{bool(alloc.previous)} {min(len(alloc.victims), 2)} {min(spared, 2)}"


@lru_cache
def _ingredients(job: Job) -> frozenset[str]:
    return ingredients([RunJob(job.spec)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("version", help="of Nomad, whose features the scenarios may use")
    parser.add_argument("out", type=Path)
    parser.add_argument("--features", nargs="+", help="to concentrate on; by default, each in turn")
    arguments = parser.parse_args()
    features = features_of(version_in(arguments.version)[:3])
    found = simulated(features, arguments.features or sorted(features))
    for number, events in enumerate(found):
        write_atomically(
            arguments.out / f"corpus/scenarios/{number:04}.json", format_scenario(events)
        )
    print(f"{len(found)} scenarios, {sum(map(len, found)):,} steps")


if __name__ == "__main__":
    main()
