"""Every new allocation is justified and rightly named."""

from collections.abc import Iterator

from allocheck.checks.rules import normal_form
from allocheck.checks.rules.allocs import grouped, is_known_live, names, running_group
from allocheck.checks.rules.base import Breach, Exemption, Verdict, rest_rule, step_rule
from allocheck.checks.rules.exemptions import CHANGED_IN_BURST, RETIRED_BEFORE_PROMISED
from allocheck.checks.rules.step import Step
from allocheck.spec.allocation.slots import fills_slot
from allocheck.spec.model import Alloc, replace
from allocheck.spec.rollouts.updates import is_destructive

UNKNOWN_NOT_COUNTED = Exemption(
    "unknown-not-counted",
    "On a release that replaces an unknown allocation at once, the group is short but for one.",
    "Changelog 1.11.2: such an allocation used to be replaced immediately.",
)
NAME_TAKEN = Exemption(
    "name-taken",
    "A replacement has another name than its predecessor, whose name another allocation has too.",
    "Source: `computePlacements` gives a duplicate the next free index.",
)
STOPPED_HALFWAY = Exemption(
    "sysbatch-stopped-halfway",
    "The sysbatch work that runs again was stopped, evicted or lost, and so had not finished.",
    "Docs, schedulers: they say what becomes of work that completes, and nothing of this.",
)
CANARIES_UNRECORDED = Exemption(
    "canaries-unrecorded",
    "The replacement runs the old version in a paused or failed deployment that has come to need "
    "canaries, which it can neither place nor record.",
    "Source: `computeCanaries` takes the group to await canaries even when it may place none.",
)


@rest_rule(
    "count.at-most",
    "At rest, a service or batch group has no more live allocations than its count, canaries and "
    "unknown ones aside, and a stopped job has none.",
    rank=5170,
    evidence="Docs, group block: `count`; `job stop`.",
)
def at_most(step: Step) -> Iterator[Verdict]:
    live = (it for it in step.own_allocs if it.live)
    for (job_id, name), allocs in grouped(live, lambda it: (it.job.id, it.group)).items():
        group = running_group(step.after.jobs.get(job_id), name)
        counted = [
            it for it in allocs if not (it.canary or it.job.per_node or it.client == "unknown")
        ]
        if group is None:
            expected = f"{job_id}.{name} is stopped or gone, and runs nothing"
            yield Breach(expected, f"it runs {names(allocs)}")
        elif len(counted) > group.count:
            expected = f"{job_id}.{name} has count {group.count}"
            yield Breach(expected, f"it runs {len(counted)}: {names(counted)}")


@step_rule(
    "count.justified",
    "A service or batch allocation that replaces none is placed only while its group is short; "
    "failed, finished and unknown allocations count toward the group until they are replaced. A "
    "replacement is its predecessor's only one, and batch work that a drain stops gets none.",
    rank=5160,
    only_if="placed",
    evidence="Docs, group block: `count`; reschedule block; disconnect block: `replace`; `node "
    "drain`.",
    exemptions=(RETIRED_BEFORE_PROMISED, UNKNOWN_NOT_COUNTED),
)
def justified(step: Step) -> Iterator[Verdict]:
    for alloc in (it for it in step.placed if not it.job.per_node):
        if previous := step.previous(alloc):
            yield from _needless_replacement(step, previous, alloc) if alloc.live else ()
            continue
        # Whether one that is lost still has its slot is for reconnect.client-stops-first to judge.
        own = (
            it for it in _filling(step, alloc) if it.client != "lost" or it.migration == "retire"
        )
        filling = [it for it in own if it.placed_in <= alloc.placed_in]
        if alloc.canary or len(filling) <= (count := _most(step, alloc)):
            continue
        if len(filling := _promised(step, filling)) <= count:
            yield RETIRED_BEFORE_PROMISED
        elif len(_known_or_kept(step, filling)) <= count:
            yield UNKNOWN_NOT_COUNTED
        else:
            expected = f"{alloc.job.id}.{alloc.group} has count {alloc.ask.count}"
            yield Breach(expected, f"{alloc.name} makes {len(filling)}: {names(filling)}")


def _needless_replacement(step: Step, previous: Alloc, alloc: Alloc) -> Iterator[Verdict]:
    rivals = [it for it in step.after.allocs_of(alloc.job.id) if it.previous == alloc.previous]
    if previous.live and not previous.was_unknown:
        expected = f"{previous.address} is stopped, since {alloc.address} replaces it"
        yield Breach(expected, "it runs on")
    elif len(live := [it for it in rivals if is_known_live(it)]) > 1:
        yield Breach(f"{previous.address} has one replacement", f"it has {names(live)}")
    elif previous.migration == "retire" and fills_slot(previous, alloc.job):
        expected = f"{previous.address} is not replaced, since a drain has stopped this batch work"
        breach = Breach(expected, f"{alloc.address} replaces it")
        yield breach if _promised(step, [previous]) else RETIRED_BEFORE_PROMISED


def _most(step: Step, alloc: Alloc) -> int:
    """The count that it may have been placed under."""
    groups = (it.group(alloc.group) for it in step.versions(alloc.job.id) if it)
    return max([alloc.ask.count, *(it.count for it in groups if it and step.is_burst)])


@step_rule(
    "count.version",
    "A new allocation runs its job's present version, unless it replaces an older one while "
    "canaries await promotion.",
    rank=6090,
    only_if="placed_or_updated",
    evidence="Docs, `job run`. Source: `downgradedJobForPlacement`.",
    exemptions=(CANARIES_UNRECORDED,),
)
def right_version(step: Step) -> Iterator[Verdict]:
    for alloc in step.placed_or_updated:
        if alloc.job == step.after.jobs.get(alloc.job.id):
            continue
        # A revert may have come after the placement.
        versions = [*step.versions(alloc.job.id), step.sent.jobs.get(alloc.job.id)]
        if any(it and normal_form.of_job(it) == normal_form.of_job(alloc.job) for it in versions):
            continue
        rollouts = (
            it.groups.get(alloc.group)
            for side in (step.before, step.after)
            for it in side.deployments.values()
            if it.job == alloc.job.id and it.version > alloc.job.version
        )
        canaries = any(it and it.canarying for it in rollouts)
        is_stand_in = alloc.previous and not alloc.canary
        if is_stand_in and not canaries and _needs_canaries_while_halted(step, alloc):
            yield CANARIES_UNRECORDED
        elif not (is_stand_in and canaries):
            yield Breach(f"{alloc.address} runs the present version", "it runs another")


def _needs_canaries_while_halted(step: Step, alloc: Alloc) -> bool:
    deployment = step.after.deployment_of(alloc.job.id)
    if deployment is None or deployment.status == "running":
        return False
    job, rollout = step.after.jobs[alloc.job.id], deployment.groups.get(alloc.group)
    group = job.group(alloc.group)
    if not (group and group.update.canary) or (rollout and rollout.promoted):
        return False
    return any(
        it.group == group.name and is_known_live(it) and is_destructive(it, group)
        for it in step.sent.allocs_of(job.id)
    )


@step_rule(
    "count.names",
    "A replacement keeps its predecessor's name, unless another has it too. Any other new "
    "allocation takes an index below the count. Only a canary shares a live one's name.",
    rank=5180,
    only_if="placed",
    evidence="Docs, runtime environment: `NOMAD_ALLOC_INDEX` lies below the count, and is unique "
    "within a version of the job.",
    exemptions=(NAME_TAKEN,),
)
def right_names(step: Step) -> Iterator[Verdict]:
    for alloc in (it for it in step.placed if not it.canary):
        previous, filling = step.previous(alloc), _filling(step, alloc)
        twins = [it for it in filling if it.index == alloc.index and is_known_live(it)]
        is_next_free = alloc.index < max(_most(step, alloc), len(filling))
        if previous and previous.name != alloc.name and is_next_free and _is_shared(step, previous):
            yield NAME_TAKEN
            previous = replace(previous, index=alloc.index)
        if previous is not None and previous.name != alloc.name:
            expected = f"the replacement of {previous.name} takes its name"
            yield Breach(expected, f"it is named {alloc.name}")
        elif previous is None and alloc.index >= _most(step, alloc):
            expected = f"indexes of {alloc.job.id}.{alloc.group} lie below {alloc.ask.count}"
            yield Breach(expected, f"a new one is named {alloc.name}")
        elif len(twins) > 1 and not alloc.job.per_node:
            expected = f"one live allocation is named {alloc.name}"
            yield Breach(expected, f"{len(twins)} are: {names(twins)}")


@step_rule(
    "count.finished-stays-finished",
    "Finished batch work runs again only for a new version of its job, and sysbatch work only "
    "for a destructive change.",
    rank=5150,
    only_if="placed",
    evidence="Docs, schedulers: batch work runs until it exits successfully, and sysbatch work "
    "once on each node.",
    exemptions=(RETIRED_BEFORE_PROMISED, STOPPED_HALFWAY, CHANGED_IN_BURST),
)
def finished_stays_finished(step: Step) -> Iterator[Verdict]:
    for alloc in step.placed:
        if alloc.job.type == "batch":
            namesakes = (it for it in _filling(step, alloc) if it.index == alloc.index)
            done = [it for it in namesakes if it.client == "complete"]
            if done and not (done := _promised(step, done)):
                yield RETIRED_BEFORE_PROMISED
        elif alloc.job.type == "sysbatch":
            last = [it for it in step.sent.allocs_of(alloc.job.id) if it.address == alloc.address]
            done = [it for it in last[-1:] if not it.live and not is_destructive(it, alloc.ask)]
            if done and done[0].desired != "run":
                yield STOPPED_HALFWAY
                continue
        else:
            continue
        # It may have been replaced for another reason just before it ended.
        if done and (step.has_changed_job(alloc.job.id) or step.has_come_back(done[0].node)):
            yield CHANGED_IN_BURST
        elif done:
            expected = f"{done[0].address} has ended, and its work has not changed"
            yield Breach(expected, f"it was placed again, on {alloc.node}")


def _filling(step: Step, alloc: Alloc) -> list[Alloc]:
    """The allocations that count toward its group, or toward the canaries if it is one."""
    return [
        each
        for each in step.after.allocs_of(alloc.job.id)
        if (each.group, each.canary) == (alloc.group, alloc.canary) and fills_slot(each, alloc.job)
    ]


def _promised(step: Step, allocs: list[Alloc]) -> list[Alloc]:
    """Leaves out retired batch work, on a release that may place that again."""
    retires = step.after.release.retires_drained_batch
    return [it for it in allocs if retires or it.migration != "retire"]


def _known_or_kept(step: Step, allocs: list[Alloc]) -> list[Alloc]:
    """Leaves out the unknown allocations that this release replaces at once."""
    if step.after.release.disconnect_awaits_delay:
        return allocs
    return [it for it in allocs if it.client != "unknown" or not it.ask.disconnect.replace]


def _is_shared(step: Step, previous: Alloc) -> bool:
    """Whether another allocation had the name before the step, or took it in the same plan."""
    others = [
        it
        for it in step.before.allocs.values()
        if it.desired == "run" or it.holds or it.client == "lost"
    ] + step.placed
    return any(it.name == previous.name and it.id != previous.id for it in others)
