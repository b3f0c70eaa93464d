"""Trying changes on a captured cluster, as Nomad might make them."""

import random
from collections.abc import Iterable
from itertools import islice

from allocheck.nomad.inputs.capture import Capture
from allocheck.nomad.inputs.jobs import LAUNCHES
from allocheck.operators.simulation import Simulation
from allocheck.spec.model import replace
from allocheck.spec.model.choices import ChoiceKind, Choose, Option

_MOST_OPTIONS = 8  # of ports, which number thousands


def simulation_of(capture: Capture) -> Simulation:
    """A job that only launches others is never placed itself."""
    jobs = {
        key: job
        for key, job in capture.cluster.jobs.items()
        if LAUNCHES not in capture.not_modelled.get(key, ())
    }
    return Simulation(replace(capture.cluster, jobs=jobs))


def choices(seed: int, run: int) -> Choose | None:
    """The first run takes the best node each time. The others take the best of a few, as Nomad
    does, and all else at random."""
    draw = random.Random(f"{seed}/{run}")

    def choose(kind: ChoiceKind, options: Iterable[Option]) -> Option:
        offered = list(options if kind == "node" else islice(options, _MOST_OPTIONS))
        if kind != "node":
            return (
                offered[0] if kind == "evaluation" and draw.random() < 0.5 else draw.choice(offered)
            )
        compared = min(len(offered), max(2, (len(offered) - 1).bit_length()))
        return offered[min(draw.sample(range(len(offered)), compared))]

    return choose if run else None
