"""The rules alone catch a mistake in the reference scheduler's reconcilers or pacing."""

import sys
from dataclasses import replace

import pytest

from allocheck.checks.judge import Judge
from allocheck.checks.targets.reference import Reference
from allocheck.spec.allocation.node_reconciler import reconcile_nodes
from allocheck.spec.allocation.reconciler import reconcile
from allocheck.spec.model import Update
from allocheck.spec.model import events as ev
from allocheck.spec.rollouts.pacing import paced
from tests.builders import ALWAYS, fail, job, node, release

ROLLING = [node(), job(count=3, update=Update(1)), release()]
CANARY = [node(), job(count=2, update=Update(1, canary=2)), release()]
SYSTEM = [node(), node("n2"), job(type="system")]
SYSTEM_ROLLING = [node(), node("n2"), job(type="system", update=Update(1)), release()]


def placing(is_kept):
    return lambda outcome, *_: replace(outcome, place=list(filter(is_kept, outcome.place)))


def forgetting(part):
    return lambda outcome, *_: replace(outcome, **{part: []})


def no_update(answer, *_):
    return [], answer[1]


def every_update(answer, cluster, job, group, allocs, replacing, new):
    return replacing, answer[1]


def one_canary(answer, *_):
    return answer[0], [it for it in answer[1] if not (it.canary and it.index)]


# The function, what becomes of its answer, a scenario, and the rule that must object.
MISTAKES = {
    "one short of the count": (
        reconcile,
        placing(lambda slot: slot.index < 2),
        [node(), job(count=3)],
        "progress.wakes",
    ),
    "a failure is not rescheduled": (
        reconcile,
        placing(lambda slot: not slot.rescheduled),
        [node(), job(reschedule=ALWAYS), fail()],
        "progress.wakes",
    ),
    "a service is not updated": (
        reconcile,
        forgetting("update"),
        [node(), job(), release()],
        "progress.wakes",
    ),
    "a surplus runs on": (
        reconcile,
        forgetting("stop"),
        [node(), job(count=2), ev.Scale("web", "app", 1)],
        "count.at-most",
    ),
    "a node is left out": (
        reconcile_nodes,
        placing(lambda slot: slot.node != "n2"),
        SYSTEM,
        "system.every-node",
    ),
    "a system job is not updated": (
        reconcile_nodes,
        forgetting("update"),
        [*SYSTEM, release()],
        "system.nowhere-else",
    ),
    "a system job stays in a datacenter that it left": (
        reconcile_nodes,
        forgetting("stop"),
        [*SYSTEM, job(type="system", datacenters=("dc2",))],
        "system.nowhere-else",
    ),
    "a rolling update stalls": (paced, no_update, ROLLING, "progress.wakes"),
    "a system update stalls": (paced, no_update, SYSTEM_ROLLING, "system.nowhere-else"),
    "a rolling update is not paced": (paced, every_update, ROLLING, "disruption.max-parallel"),
    "a canary too few": (paced, one_canary, CANARY, "progress.wakes"),
}


def plant(monkeypatch, function, spoil):
    """In every module that has imported the function, as a mistake in its source would be."""

    def mistaken(*arguments):
        return spoil(function(*arguments), *arguments)

    for module in [it for name, it in sys.modules.items() if name.startswith("allocheck.")]:
        for name in [name for name, it in vars(module).items() if it is function]:
            monkeypatch.setattr(module, name, mistaken)


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_mistake_in_the_reference_breaks_a_rule(mistake, monkeypatch):
    function, spoil, events, rule = MISTAKES[mistake]
    assert Judge(Reference()).play(events).violations == []
    plant(monkeypatch, function, spoil)
    assert [it.rule for it in Judge(Reference()).play(events).violations] == [rule]
