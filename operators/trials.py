"""What `explain` and `what-if` share: a simulation of the cluster, and each run's choices."""

from allocheck.nomad.inputs.capture import Capture
from allocheck.nomad.inputs.jobs import LAUNCHES, OwnJob
from allocheck.operators.simulation import Simulation
from allocheck.spec.model import Cluster, replace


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


def expecting(capture: Capture, *jobs: OwnJob) -> Capture:
    """With what is not modelled of these jobs, in place of that of any that they update."""
    gaps = {**capture.not_modelled, **{it.job.id: it.not_modelled for it in jobs}}
    mbits = {**capture.group_mbits, **{it.job.id: it.mbits for it in jobs}}
    return replace(capture, not_modelled=gaps, group_mbits=mbits)


def seed_of(seed: int, run: int) -> str | None:
    """The first run is canonical, and takes the best node each time. The others take the best of a
    few, as Nomad does, and all else at random."""
    return f"{seed}/{run}" if run else None
