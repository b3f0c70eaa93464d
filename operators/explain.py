"""`allocheck explain`: whether a job can be placed, and why each node would take it or not."""

from dataclasses import dataclass

from allocheck.nomad.inputs.capture import Capture
from allocheck.operators.survey import Survey, Verdict
from allocheck.operators.trials import choices, simulation_of
from allocheck.spec.allocation.devices import asks_of, order_matters
from allocheck.spec.allocation.feasibility import covers
from allocheck.spec.model import Alloc, Group, JobSpec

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
    # Whether one of its asks for devices could starve another, which Nomad decides in its own way.
    contested: bool

    @property
    def placeable(self) -> bool:
        return 2 * self.placed_in >= self.runs


def explain(capture: Capture, job: JobSpec, runs: int, seed: int) -> Explanation:
    """Like `nomad job plan`, it makes one plan, in which what is stopping still holds its room.

    The plan is made `runs` times with different choices, and the majority decides.
    """
    simulation, survey, cluster = simulation_of(capture), Survey(capture.cluster), capture.cluster
    state, nodes = simulation.state, [it for it in cluster.nodes.values() if it.takes_work]
    in_reach = job.per_node and any(covers(job, node) for node in nodes)
    trials = []
    for run in range(runs):
        with simulation.trial(choices(seed, run)) as earlier:
            refused = simulation.plan(job)
            # A system job passes over nodes that do not suit it, and fails only if none does.
            if in_reach:
                allocs = state.jobs[job.id].allocs.values()
                present = {it.group for it in allocs if it.desired == "run"}
                refused |= {it.name for it in job.groups if it.count and it.name not in present}
            written = [(old, state.allocs[key]) for key, old in earlier.items()]
            trials.append((run, refused, written))
    placed_in = sum(not refused for _, refused, _ in trials)
    # The run that is shown is one of the majority.
    run, refused, written = next(it for it in trials if bool(it[1]) != (2 * placed_in >= runs))
    with simulation.trial(choices(seed, run)):
        simulation.plan(job)
        groups = [
            GroupPlacement(
                group,
                [new for old, new in written if old is None and new.group == group.name],
                group.name in refused,
                None if job.per_node else simulation.room_for(job.id, group.name, MOST_MORE),
                list(survey.verdicts(job, group)),
            )
            for group in job.groups
        ]
    victims = [new for old, new in written if old and old.live and new.desired == "evict"]
    asking = [group for group in job.groups if asks_of(group)]
    contested = any(order_matters(node, group) for group in asking for node in nodes)
    return Explanation(job, groups, victims, runs, placed_in, contested)
