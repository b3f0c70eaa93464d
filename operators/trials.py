"""What `explain` and `what-if` share: a simulation of the cluster, and each run's choices."""

import random
from collections.abc import Iterable
from itertools import islice

from allocheck.nomad.inputs.capture import Capture
from allocheck.nomad.inputs.jobs import LAUNCHES
from allocheck.operators.simulation import Simulation
from allocheck.spec.model import Cluster, replace
from allocheck.spec.model.choices import ChoiceKind, Choose, Option

_MOST_OPTIONS = 8  # of ports, which number thousands


def simulation_of(capture: Capture) -> Simulation:
    return Simulation(without_parents(capture))


def without_parents(capture: Capture) -> Cluster:
    """Periodic and parameterized jobs only launch others."""
    jobs = {
        key: job
        for key, job in capture.cluster.jobs.items()
        if not job.is_parent and LAUNCHES not in capture.not_modelled.get(key, ())
    }
    return replace(capture.cluster, jobs=jobs)


def choices(seed: int, run: int) -> Choose | None:
    """How one run makes the scheduler's free choices. The first is canonical, and takes the best
    node each time. The others take the best of a few, as Nomad does, and all else at random."""
    draw = random.Random(f"{seed}/{run}")

    def choose(kind: ChoiceKind, options: Iterable[Option]) -> Option:
        if kind == "node":  # they come best first, and Nomad compares about log2 of them
            nodes = list(options)
            compared = min(len(nodes), max(2, (len(nodes) - 1).bit_length()))
            return nodes[min(draw.sample(range(len(nodes)), compared))]
        offered = list(islice(options, _MOST_OPTIONS))
        return offered[0] if kind == "evaluation" and draw.random() < 0.5 else draw.choice(offered)

    return choose if run else None
