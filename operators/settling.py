"""Bringing a trial to rest."""

from collections.abc import Iterator

from allocheck.operators.simulation import Earlier, Simulation
from allocheck.spec.model import events as ev


def settle(simulation: Simulation, earlier: Earlier) -> None:
    """Clients confirm every stop and find all healthy, and operators promote canaries."""
    told: set[tuple[str, bool]] = set()
    while events := list(_answers(simulation, earlier, told)):
        for event in events:
            simulation.advance(event)


def _answers(
    simulation: Simulation, earlier: Earlier, told: set[tuple[str, bool]]
) -> Iterator[ev.Event]:
    """What clients and operators would say next. `told` has what they have said already."""
    state = simulation.state
    written = (state.allocs[key] for key in earlier)
    new = [it for it in written if it.holds and (it.id, it.live) not in told]
    told.update((it.id, it.live) for it in new)
    if stopping := tuple(it.address for it in new if not it.live):
        yield ev.ConfirmStop(stopping)
    if starting := tuple(it.address for it in new if it.live and it.deployment):
        yield ev.ReportHealth(starting)
    for deployment in () if new else map(state.deployments.__getitem__, state.deploying):
        waiting = [it for it in deployment.groups.values() if it.canarying]
        ours = any(state.allocs[key].deployment == deployment.id for key in earlier)
        if ours and waiting and all(it.healthy >= it.canaries for it in waiting):
            yield ev.Promote(deployment.job)
            return  # which may end other deployments
