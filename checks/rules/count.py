"""Every new allocation is justified and rightly named."""

from collections.abc import Iterator

from allocheck.checks.rules.base import Breach, Step, names, state_rule, step_rule
from allocheck.checks.rules.causes import group_history
from allocheck.spec.cluster import Alloc, Cluster
from allocheck.spec.reconciler import fills_slot
from allocheck.spec.rescheduling import is_due
from allocheck.spec.updates import is_destructive


@state_rule(
    "count.at-most",
    "At rest, a service or batch group has no more live allocations than its count, canaries and "
    "unknown ones aside, and a stopped job has none.",
    at_rest=True,
)
def at_most(cluster: Cluster) -> Iterator[Breach]:
    live: dict[tuple[str, str], list[Alloc]] = {}
    for alloc in cluster.allocs.values():
        if alloc.live and alloc.client != "unknown":
            live.setdefault((alloc.job.id, alloc.group), []).append(alloc)
    for (job_id, name), allocs in live.items():
        job = cluster.jobs.get(job_id)
        group = job.group(name) if job and not job.stopped else None
        if group is None:
            expected = f"{job_id}.{name} is stopped or gone, and runs nothing"
            yield Breach(expected, f"it runs {names(allocs)}", ("stopped",))
            continue
        allocs = [alloc for alloc in allocs if not alloc.canary and not alloc.job.per_node]
        if len(allocs) > group.count:
            expected, observed = (
                f"{job_id}.{name} has count {group.count}",
                f"it runs {len(allocs)}: {names(allocs)}",
            )
            previous = cluster.allocs.get(allocs[-1].previous or "")
            retried = allocs[-1].attempts or (previous and previous.client == "failed")
            tag = group_history(cluster, job_id, name) or ("reschedule" if retried else "other")
            yield _excess(cluster, allocs[0], Breach(expected, observed, (tag,)))


@step_rule(
    "count.justified",
    "A service or batch allocation that replaces none is placed only while its group is short; "
    "failed and finished allocations count toward the group.",
)
def justified(step: Step) -> Iterator[Breach]:
    for alloc in step.placed:
        if alloc.previous is None and not alloc.job.per_node and not alloc.canary:
            filling = [each for each in _filling(step, alloc) if each.client != "unknown"]
            if len(filling) > alloc.ask.count:
                retired = any(each.migration == "retire" for each in filling)
                breach = Breach(
                    f"{alloc.job.id}.{alloc.group} has count {alloc.ask.count}",
                    f"{alloc.name} makes {len(filling)}: {names(filling)}",
                    ("drained-batch",) * retired,
                )
                if any(
                    each.client == "failed" and is_due(each, step.after.now_s) for each in filling
                ):
                    breach = Breach(breach.expected, breach.observed, (), "reschedule.chain")
                yield breach if retired else _excess(step.after, alloc, breach)


@step_rule(
    "count.names",
    "A replacement keeps its predecessor's name, unless another has it too. Any other new "
    "allocation takes an index below the count. Only a canary shares a live one's name.",
)
def right_names(step: Step) -> Iterator[Breach]:
    for alloc in step.placed:
        previous = step.after.allocs.get(alloc.previous or "")
        twins = [
            each
            for each in _filling(step, alloc)
            if each.index == alloc.index and each.live and each.client != "unknown"
        ]
        if alloc.canary:
            continue
        if previous is not None and previous.name != alloc.name and not _is_shared(step, previous):
            expected = f"the replacement of {previous.name} takes its name"
            yield Breach(expected, f"it is named {alloc.name}", ("renamed",))
        elif previous is None and alloc.index >= alloc.ask.count:
            expected = f"indexes of {alloc.job.id}.{alloc.group} lie below {alloc.ask.count}"
            yield Breach(expected, f"a new one is named {alloc.name}", ("index",))
        elif len(twins) > 1 and not alloc.job.per_node:
            expected = f"one live allocation is named {alloc.name}"
            tags = ("duplicate", group_history(step.after, alloc.job.id, alloc.group) or "plain")
            yield _excess(
                step.after, alloc, Breach(expected, f"{len(twins)} are: {names(twins)}", tags)
            )


@step_rule(
    "count.finished-stays-finished",
    "Finished batch work runs again only for a new version of its job, and sysbatch work only "
    "for a destructive change.",
)
def finished_stays_finished(step: Step) -> Iterator[Breach]:
    for alloc in step.placed:
        if alloc.job.type == "batch":
            done = [
                each
                for each in _filling(step, alloc)
                if each.index == alloc.index and each.client == "complete"
            ]
        elif alloc.job.type == "sysbatch":
            last = [a for a in step.before.allocs_of(alloc.job.id) if a.address == alloc.address][
                -1:
            ]
            # What was stopped halfway has not finished, and may or may not run again.
            ended = [each for each in last if each.desired == "run" and not each.holds]
            done = [each for each in ended if not is_destructive(each, alloc.ask)]
        else:
            continue
        if done:
            retired = done[0].migration == "retire"
            yield Breach(
                f"{done[0].address} has ended, and its work has not changed",
                f"it was placed again, on {alloc.node}",
                ("drained-batch" if retired else alloc.job.type,),
                "count.justified" if retired else None,
            )


def _excess(cluster: Cluster, alloc: Alloc, breach: Breach) -> Breach:
    """What a disconnect leaves one too many shows under any of these rules, as chance has it."""
    if group_history(cluster, alloc.job.id, alloc.group) != "disconnect":
        return breach
    return Breach(breach.expected, breach.observed, ("disconnect",), "count.justified")


def _filling(step: Step, alloc: Alloc) -> list[Alloc]:
    """Before drained batch work was retired on purpose, it was at times replaced and at times not,
    and the documentation of `alloc stop` promised the replacement."""
    promised = step.after.release.retires_drained_batch
    return [
        each
        for each in step.after.allocs_of(alloc.job.id)
        if (each.group, each.canary) == (alloc.group, alloc.canary)
        and fills_slot(each, alloc.job)
        and (promised or each.migration != "retire")
    ]


def _is_shared(step: Step, previous: Alloc) -> bool:
    """Whether another allocation had the name before the step, or took it in the same plan."""
    others = [
        it
        for it in step.before.allocs.values()
        if it.desired == "run" or it.holds or it.client == "lost"
    ] + step.placed
    return any(it.name == previous.name and it.id != previous.id for it in others)
