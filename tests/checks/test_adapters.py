"""Small broken schedulers fail `check`, each by a fitting rule, and sound ones pass."""

import re
from dataclasses import replace
from typing import get_args

import pytest

import allocheck
from allocheck.checks.targets.reference import Reference
from allocheck.fuzz.generator.jobs import JobDraw
from allocheck.model import Cluster, Target
from allocheck.spec.model import events as ev
from tests.simple_scheduler import Preempting, Simple


def broken_rule(factory, examples=300):
    with pytest.raises(allocheck.Counterexample) as caught:
        allocheck.check(factory, examples=examples)
    return re.search(r"^([a-z]+\.[a-z-]+)-[0-9a-f]{8}\b", str(caught.value), re.MULTILINE)[1]


@pytest.mark.parametrize("factory", [Simple, Preempting])
def test_a_sound_adapter_of_the_first_release_passes(factory):
    allocheck.check(factory, examples=60)


class StartsAndStopsAtOnce(Simple):
    def apply(self, event):
        super().apply(event)
        for alloc in [it for it in self.allocs.values() if it.holds]:
            self.change(alloc, client="running" if alloc.live else "complete")
        return super().apply(ev.SetPreemption(()))

    def holders(self, node):
        return [it for it in super().holders(node) if it.live]


def test_a_scheduler_without_clients_passes():
    allocheck.check(StartsAndStopsAtOnce, examples=40)


# By kind of event: the features that it takes to draw one, and the rule that ignoring it breaks.
IGNORED = {
    ev.AddNode: ((), "intake.node"),
    ev.NodeDown: (("node-down",), "intake.node"),
    ev.NodeUp: (("node-down",), "intake.node"),
    ev.SetEligible: (("eligibility",), "intake.node"),
    ev.SetMeta: (("meta-changes",), "intake.node"),
    ev.RegisterVolume: (("csi",), "volumes.claims"),
    ev.UpdateNode: (("node-changes",), "intake.node"),
    ev.Drain: (("drains",), "intake.node"),
    ev.CancelDrain: (("drains",), "intake.node"),
    ev.RunJob: ((), "intake.job"),
    ev.Scale: (("scaling",), "intake.job"),
    ev.UpdateJob: (("updates", "preemption"), "intake.job"),
    ev.UpdateGroup: (("updates",), "intake.job"),
    ev.UpdateTask: (("updates",), "intake.job"),
    ev.AddGroup: (("updates", "groups"), "intake.job"),
    ev.RemoveGroup: (("updates", "groups"), "intake.job"),
    ev.StopJob: (("stopping",), "intake.job"),
    ev.DryRun: (("dry-run", "scaling", "algorithms"), "status.forecast"),
    ev.Evaluate: (("evaluate",), "progress.wakes"),
    ev.Report: ((), "intake.report"),
    ev.ConfirmStop: (("scaling",), "intake.report"),
    ev.ReportHealth: (("drains",), "intake.report"),
    ev.StopAlloc: (("alloc-stop",), "intake.order"),
    ev.Promote: (("updates", "deployments", "canaries"), "intake.order"),
    ev.Pause: (("updates", "deployments"), "intake.order"),
    ev.FailDeployment: (("updates", "deployments"), "intake.order"),
    ev.SetPreemption: (("preemption",), "intake.order"),
    ev.Configure: (("algorithms",), "intake.order"),
    ev.Wait: (("clock",), "intake.order"),
    ev.Vary: (("variation",), "intake.order"),
    ev.AddWorkload: (("elastic",), "elastic.grant"),
    ev.Request: (("elastic",), "elastic.grant"),
    ev.StartMigration: (("elastic",), "elastic.grant"),
    ev.RemoveWorkload: (("elastic",), "elastic.grant"),
    ev.Together: (("bursts",), "intake"),
    ev.StartJob: (("reverts", "updates", "stopping"), "intake.job"),
    ev.Revert: (("reverts", "updates", "stopping"), "intake.job"),
    ev.Launch: (("periodic", "batch", "stopping"), "intake.job"),
    ev.Dispatch: (("parameterized", "batch", "stopping"), "intake.job"),
}


def test_every_kind_of_event_has_an_adapter_that_ignores_it():
    may_change_nothing = {ev.GarbageCollect, ev.RestartServer}
    assert set(IGNORED) == set(get_args(ev.Event)) - may_change_nothing


@pytest.mark.parametrize("kind", IGNORED, ids=lambda kind: kind.__name__)
def test_an_adapter_that_ignores_a_kind_of_event_fails(kind):
    class Deaf(Reference):
        features = frozenset(IGNORED[kind][0])

        def apply(self, event):
            return self._cluster if isinstance(event, kind) else super().apply(event)

    # An update that changes nothing still asks for an evaluation.
    assert broken_rule(Deaf, 1000).startswith(
        (IGNORED[kind][1], *["progress.wakes"] * issubclass(kind, ev.JobEdit))
    )


class DoesNothing(Target):
    features = frozenset()

    def reset(self):
        return Cluster()

    def apply(self, event):
        return Cluster()


class DropsTheSecondJob(Simple):
    def store(self, spec):
        if not self.jobs or spec.id in self.jobs:
            super().store(spec)


class ShrinksWhatItIsAsked(Simple):
    def store(self, spec):
        super().store(replace(spec, groups=(replace(spec.groups[0], count=1),)))


class MarksNodesDownItself(Simple):
    def place(self, job, index, previous):
        super().place(job, index, previous)
        for node in self.nodes.values() if job.id in self.blocked else ():
            self.nodes[node.name] = replace(node, eligible=False)


class BlocksEverything(Simple):
    def choose(self, job, nodes, held):
        return None, []


class NeverBlocks(Simple):
    def cluster(self):
        return replace(super().cluster(), blocked=frozenset())


class TriesOneNode(Simple):
    def choose(self, job, nodes, held):
        return super().choose(job, nodes[:1], held)


class OneShort(Simple):
    def place(self, job, index, previous):
        if index < 2:
            super().place(job, index, previous)


class OneTooMany(Simple):
    def count(self, group):
        return group.count + 1


class Overcommits(Simple):
    def fits(self, node, group, holders):
        return super().fits(node, group, holders[1:])


class UsesAnyNode(Simple):
    def takes_work(self, node):
        return node.status == "ready"


class KeepsWhatIsDown(Simple):
    def lose_what_is_down(self):
        pass


class NeverStops(Simple):
    def ended_jobs(self):
        return []


class RestartsForAnyChange(Simple):
    def needs_restart(self, alloc, group):
        return alloc.live or super().needs_restart(alloc, group)


class NeverRestarts(Simple):
    def needs_restart(self, alloc, group):
        is_same_size = replace(alloc.ask.tasks[0], config=group.tasks[0].config) == group.tasks[0]
        return super().needs_restart(alloc, group) and not (alloc.live and is_same_size)


class Churns(Simple):
    def schedule(self, job):
        for alloc in self.live(job.id)[:1]:
            self.stop(alloc)
        super().schedule(job)


class RetriesFailures(Simple):
    def members(self, job):
        return self.live(job.id)


class ForgetsWhatRuns(Simple):
    def stop(self, alloc, desired="stop"):
        self.change(alloc, client="complete")


class EvictsEverything(Preempting):
    def victims(self, job, node, holders):
        return super().victims(job, node, holders) and self.candidates(job, holders)


class EvictsTheHighest(Preempting):
    def candidates(self, job, holders):
        return super().candidates(job, holders)[::-1]

    def victims(self, job, node, holders):
        victims = super().victims(job, node, holders)
        for victim in list(victims):
            rest = [it for it in victims if it is not victim]
            if self.fits(node, job.groups[0], [it for it in holders if it not in rest]):
                victims = rest
        return victims


class EvictsItsBetters(Preempting):
    def candidates(self, job, holders):
        return [it for it in holders if it.job.id != job.id]


class EvictsBeforeLookingFurther(Preempting):
    def choose(self, job, nodes, held):
        node, victims = super().choose(job, nodes[:1], held)
        return (node, victims) if node else super().choose(job, nodes, held)


class EvictsOneMore(Preempting):
    def victims(self, job, node, holders):
        victims = super().victims(job, node, holders)
        return victims and self.candidates(job, holders)[: len(victims) + 1]


class NeverEvicts(Preempting):
    def victims(self, job, node, holders):
        return []


BROKEN = {
    DoesNothing: "intake.node",
    DropsTheSecondJob: "intake.job",
    ShrinksWhatItIsAsked: "intake.job",
    MarksNodesDownItself: "intake.(node|unchanged)",
    BlocksEverything: "progress.placed",
    NeverBlocks: "progress.wakes",
    TriesOneNode: "progress.placed",
    OneShort: "progress.wakes",
    OneTooMany: "count.(justified|at-most)",
    Overcommits: "capacity.fits",
    UsesAnyNode: "constraints.ready-node",
    KeepsWhatIsDown: "progress.lost",
    NeverStops: "count.at-most",
    RestartsForAnyChange: "disruption.in-place|progress.updated",
    NeverRestarts: "disruption.restarts",
    Churns: "disruption.justified",
    RetriesFailures: "count.justified",
    ForgetsWhatRuns: "intake.allocations|progress.wakes",
    EvictsEverything: "preemption.(minimal|lowest-first)",
    EvictsOneMore: "preemption.(minimal|lowest-first)",
    EvictsTheHighest: "preemption.lowest-first",
    EvictsItsBetters: "preemption.outranked",
    EvictsBeforeLookingFurther: "preemption.needed",
    NeverEvicts: "preemption.placed",
}


@pytest.mark.parametrize("factory", BROKEN, ids=lambda it: it.__name__)
def test_an_adapter_that_breaks_a_promise_fails(factory):
    assert re.fullmatch(BROKEN[factory], broken_rule(factory))


def test_a_run_that_places_nothing_cannot_decide(monkeypatch):
    monkeypatch.setattr(JobDraw, "memory_mb", lambda parts: 10**6)
    with pytest.raises(allocheck.AllocheckError, match="could not decide: nothing was ever placed"):
        allocheck.check(Simple, examples=5)


def test_fuzz_cannot_decide_either(cli, tmp_path):
    (tmp_path / "roomless.py").write_text(
        "from allocheck.fuzz.generator.jobs import JobDraw\n"
        "from allocheck.checks.targets.reference import Reference\n"
        "usual = JobDraw.memory_mb\n"
        "JobDraw.memory_mb = lambda it: usual(it) if it.features - {'no-deadline'} else 10**6\n"
        "class Roomless(Reference):\n"
        "    features = frozenset()\n"
    )
    done = cli("fuzz", "--target", "roomless:Roomless", "--steps", 50, "--workers", 1)
    assert done.status == 2 and "Could not decide: nothing was ever placed" in done.out
