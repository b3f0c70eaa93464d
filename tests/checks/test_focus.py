"""Judging a part of the cluster gives the verdicts of judging all of it."""

import sys
from collections import Counter
from contextlib import closing
from functools import partial

import pytest

from allocheck.checks.focus import Focus
from allocheck.checks.judge import Judge, violations_in
from allocheck.checks.planted import FAULTS
from allocheck.checks.rules import RULES
from allocheck.checks.rules.step import Step
from allocheck.checks.targets.choice import TargetChoice
from allocheck.fuzz.engines.play import guided, play_generated
from allocheck.fuzz.generator.source import RandomSource
from allocheck.spec.model import Group, JobSpec, NodeSpec, Task, replace
from allocheck.spec.model import events as ev
from allocheck.target import ALL_FEATURES
from tests.conftest import NIGHTLY


def crowded(seed, number):
    """A generated scenario with twins of its nodes, and small jobs that it knows nothing of."""
    for index, event in enumerate(guided(RandomSource(seed, number), ALL_FEATURES)):
        yield event
        if isinstance(event, ev.AddNode) and number % 2:
            for twin in "abc":
                yield ev.AddNode(replace(event.node, name=event.node.name + twin))
        if index % 4 == 3:
            group = Group("app", 2, (Task(cpu_mhz=10, memory_mb=10),), disk_mb=10)
            yield ev.RunJob(JobSpec(f"other{index}", (group,), priority=30))


@pytest.fixture
def ways(monkeypatch):
    """Counts the parts, by whether they acquitted their steps."""
    counts, cut, acquit = Counter(), Focus.part_of, Judge._acquitted

    def part_of(focus, step):
        part = cut(focus, step)
        counts["cut"] += part is not None
        counts["most nodes"] = max(counts["most nodes"], len(part.after.nodes) if part else 0)
        counts["most jobs"] = max(counts["most jobs"], len(part.after.jobs) if part else 0)
        return part

    def acquitted(judge, step):
        found = acquit(judge, step)
        counts["acquitted"] += found is not None
        return found

    monkeypatch.setattr(Focus, "part_of", part_of)
    monkeypatch.setattr(Judge, "_acquitted", acquitted)
    return counts


def verdicts(judge, events, least_records):
    judge.new_focus = partial(Focus, least_records)
    run = judge.play(events, to_the_end=True)
    return run.violations, run.later


def test_parts_acquit_a_sound_scheduler(ways):
    with closing(TargetChoice().open()) as judge:
        for number in range(600 if NIGHTLY else 25):
            assert verdicts(judge, list(crowded(3, number)), 0) == ([], [])
    assert ways["acquitted"] > 0.99 * ways["cut"] > 300


@pytest.mark.parametrize("with_reference", [True, False])
def test_parts_give_the_verdicts_of_the_whole(with_reference):
    """Without the reference, which sees any difference, the rules must notice by themselves."""
    names, broken = sorted(FAULTS), set()
    for number in range(1000 if NIGHTLY else 20):
        events = list(crowded(5 + with_reference, number))
        with closing(TargetChoice(faults=tuple(names[number % 9 :: 9])).open()) as judge:
            judge.reference = judge.reference if with_reference else None
            whole = verdicts(judge, events, sys.maxsize)
            assert verdicts(judge, events, 0) == whole, number
        broken.update(it.rule for some in whole for it in some)
    assert len(broken) >= 6


def test_a_part_does_not_grow_with_the_cluster(ways):
    events = [ev.AddNode(NodeSpec(f"n{number}")) for number in range(150)]
    for number in range(150):
        group = Group("app", tasks=(Task(memory_mb=400 + number % 100),))
        events.append(ev.RunJob(JobSpec(f"job{number}", (group,))))
    with closing(TargetChoice().open()) as judge:
        assert judge.play(events).violations == []
    assert ways["acquitted"] == ways["cut"] > 230
    assert ways["most nodes"] <= 6
    assert ways["most jobs"] == 2


def test_judging_only_touched_nodes_misses_nothing():
    faults = "reserved-memory-ignored", "shared-port-freed", "batch-never-lost", "port-inflation"
    broken = set()
    with closing(TargetChoice(faults=faults).open()) as judge:
        for number in range(1000 if NIGHTLY else 80):
            run = play_generated(judge, RandomSource(7, number))
            for index, event in enumerate(run.events):
                step = Step(run.clusters[index], event, run.clusters[index + 1])
                earlier = {it.rule for it in (*run.violations, *run.later) if it.step < index}
                full, focused = (
                    [
                        it
                        for it in violations_in(step, index, focused=flag)
                        if it.rule not in earlier
                    ]
                    for flag in (False, True)
                )
                assert full == focused
                broken.update(it.rule for it in full)
    assert len(broken & {it.id for it in RULES if it.by_node}) >= 2
