"""`allocheck explain`: whether a job can be placed, and why each node would take it or not."""

from collections.abc import Iterator
from dataclasses import dataclass

from allocheck.nomad.inputs.capture import Capture
from allocheck.nomad.inputs.jobs import NEVER_REPLACED
from allocheck.operators import doubts
from allocheck.operators.simulation import Earlier, Simulation
from allocheck.operators.survey import Survey, Verdict
from allocheck.operators.trials import seed_of, simulation_of
from allocheck.spec.allocation.feasibility import covers
from allocheck.spec.model import Alloc, Group, JobSpec, replace
from allocheck.spec.model.releases import LAST_KNOWN
from allocheck.triage.catalogue import KnownFault, known_faults

MOST_MORE = 10_000


@dataclass(frozen=True)
class GroupPlacement:
    """How one group of the job would fare."""

    group: Group
    placed: list[Alloc]  # by the job's first plan
    refused: bool
    more: int | None  # how many would fit after that plan; None for a job on every node
    verdicts: list[Verdict]  # on one more allocation, before that plan


@dataclass(frozen=True)
class Explanation:
    job: JobSpec
    groups: list[GroupPlacement]
    victims: list[Alloc]
    runs: int
    placed_in: int  # the runs in which nothing was refused
    doubts: list[str]

    @property
    def placeable(self) -> bool:
        return 2 * self.placed_in >= self.runs


def explain(capture: Capture, job: JobSpec, runs: int, seed: int) -> Explanation:
    """Like `nomad job plan`, it makes one plan, in which what is stopping still holds its room.

    The plan is made `runs` times with different choices, and the majority decides.
    """
    simulation, survey = simulation_of(capture), Survey(capture.cluster)
    found, refusals = list(doubts.of_jobs(capture, [job.id], but=[NEVER_REPLACED])), []
    for run in range(runs):
        with simulation.trial(seed_of(seed, run)) as earlier:
            refusals.append(_refused(simulation, job))
            if not refusals[-1]:
                found += doubts.of_neighbours(capture, simulation, earlier)
    placed_in = refusals.count(set())
    is_placeable = 2 * placed_in >= runs
    # The run that is shown is one of the majority.
    run = next(number for number, it in enumerate(refusals) if bool(it) != is_placeable)
    with simulation.trial(seed_of(seed, run)) as earlier:
        simulation.plan(job)
        placed, victims = _placed_and_evicted(simulation, earlier)
        groups = [
            GroupPlacement(
                group,
                [it for it in placed if it.group == group.name],
                group.name in refusals[run],
                None if job.per_node else simulation.room_for(job.id, group.name, MOST_MORE),
                list(survey.verdicts(job, group)),
            )
            for group in job.groups
        ]
    found += [doubts.CONTESTED] * doubts.is_contested(capture, job)
    found += ["which nodes Nomad happens to pick"] * (0 < placed_in < runs)
    for doubt, other in _other_readings(capture, job, is_placeable=is_placeable):
        with (simulation := simulation_of(other)).trial():
            found += [doubt] * (bool(_refused(simulation, job)) == is_placeable)
    return Explanation(job, groups, victims, runs, placed_in, list(dict.fromkeys(found)))


def _refused(simulation: Simulation, job: JobSpec) -> set[str]:
    refused, state = simulation.plan(job), simulation.state
    nodes = (it.node for it in state.nodes.values())
    # A system job passes over nodes that do not suit it, and fails only if none does.
    if job.per_node and any(it.takes_work and covers(job, it) for it in nodes):
        present = {it.group for it in state.jobs[job.id].allocs.values() if it.desired == "run"}
        refused |= {it.name for it in job.groups if it.count and it.name not in present}
    return refused


def _placed_and_evicted(
    simulation: Simulation, earlier: Earlier
) -> tuple[list[Alloc], list[Alloc]]:
    written = [(old, simulation.state.allocs[key]) for key, old in earlier.items()]
    evicted = [new for old, new in written if old and old.live and new.desired == "evict"]
    return [new for old, new in written if old is None], evicted


def reserves_twice(capture: Capture) -> KnownFault | None:
    """The one catalogued fault that changes the sums of most real clusters, if it does here."""
    fault = known_faults()["reserved-cpu-twice"]
    reserves = any(node.reserved.cpu_mhz for node in capture.cluster.nodes.values())
    return fault if reserves and fault.is_expected_on(capture.version or LAST_KNOWN) else None


def _other_readings(
    capture: Capture, job: JobSpec, *, is_placeable: bool
) -> Iterator[tuple[str, Capture]]:
    """How the cluster may also be, if that could turn the answer."""
    cluster = capture.cluster
    if not is_placeable and doubts.assumes_settings(capture) and job.type not in cluster.preemption:
        evicting = replace(cluster, preemption=cluster.preemption | {job.type})
        yield doubts.PREEMPTION_UNKNOWN, replace(capture, cluster=evicting)
    if is_placeable and (fault := reserves_twice(capture)):
        nodes = {
            name: replace(it, reserved=replace(it.reserved, cpu_mhz=2 * it.reserved.cpu_mhz))
            for name, it in cluster.nodes.items()
        }
        doubt = f"a fault of this release, in which {fault.title}"
        yield doubt, replace(capture, cluster=replace(cluster, nodes=nodes))
