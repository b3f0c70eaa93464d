"""What a scheduler says about a job is true."""

from collections.abc import Iterator, Mapping

from allocheck.checks.rules.base import Breach, Step, state_rule, step_rule
from allocheck.checks.rules.causes import complication, sets_timer
from allocheck.checks.rules.missing import goes_unnoticed, openings
from allocheck.spec.cluster import Cluster
from allocheck.spec.resources import shortage
from allocheck.spec.status import status_of


@state_rule(
    "status.job",
    "A job is running while it has a live allocation, pending while an evaluation of it waits, and "
    "otherwise dead. A system job is running until it is stopped.",
    at_rest=True,
    harmless=True,
)
def job_status(cluster: Cluster) -> Iterator[Breach]:
    for job_id, said in cluster.statuses.items():
        true = status_of(cluster.jobs[job_id], cluster.allocs_of(job_id), said.waiting)
        if said.status != true.status:
            tag = f"{said.status}-not-{true.status}"
            yield Breach(f"{job_id} is {true.status}", f"it reads {said.status}", (tag,))


@state_rule(
    "status.summary", "A job's summary counts its allocations by client status.", harmless=True
)
def summary(cluster: Cluster) -> Iterator[Breach]:
    for job_id, said in cluster.statuses.items():
        allocs = cluster.allocs_of(job_id)
        true = status_of(cluster.jobs[job_id], allocs, said.waiting)
        if said.summary != true.summary:
            yield Breach(
                f"the summary of {job_id} counts {_in_words(true.summary)}",
                f"it counts {_in_words(said.summary)}",
            )


def _in_words(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count} {key}" for key, count in sorted(counts.items())) or "nothing"


@state_rule(
    "status.references", "What an evaluation or allocation refers to exists.", harmless=True
)
def references(cluster: Cluster) -> Iterator[Breach]:
    for incident in cluster.incidents:
        if incident.kind == "dangling":
            yield Breach(f"the {incident.where} exists", incident.detail, (incident.where,))


@step_rule(
    "status.refusal",
    "A failed placement is reported only for a group that lacks something; if a suitable node "
    "lacks room, the report names a resource.",
    harmless=True,
)
def refusal(step: Step) -> Iterator[Breach]:
    after = step.after
    for job_id, groups in after.refusals.items():
        if all(groups.values()):
            continue
        job, found = after.jobs.get(job_id), openings(step, job_id)
        for name, short_of in groups.items() if job else ():
            own = [each for each in found if each.slot.group.name == name]
            full = [each for each in own if not each.has_room and not goes_unnoticed(step, each)]
            touched = any(it.job.id == job_id for it in (*step.placed, *step.stopped))
            runs = any(
                it.live and it.client != "unknown" and it.group == name
                for it in after.allocs_of(job_id)
            )
            if job and job.per_node and runs and not (own or touched or short_of):
                expected = f"{job_id}.{name} runs wherever it may, and no failure is reported"
                yield Breach(expected, "its evaluation reports one", ("nothing-missing", job.type))
            elif full and not short_of and _is_last_word(step, job_id):
                tag = complication(after, full[0])
                reason = shortage(full[0].node, full[0].slot.group, full[0].holders)
                kind = reason if reason in ("ports", "devices") else "other"
                if tag == "plain":
                    yield Breach(
                        f"the failure of {job_id}.{name} says that a node is short of {reason}",
                        "it names no resource",
                        ("no-reason", "timer-in-plan" if sets_timer(step, job_id) else kind),
                    )


def _is_last_word(step: Step, job_id: str) -> bool:
    """Whether the nodes are as its evaluation left them."""
    return step.unhurried and all(it.job.id == job_id for it in (*step.placed, *step.stopped))
