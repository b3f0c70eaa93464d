"""Choosing between an allocation that has come back and what replaced it."""

from allocheck.impl.evaluation import Evaluation
from allocheck.spec.model import Alloc, replace


def settle_reconnects(run: Evaluation) -> None:
    returned = [
        alloc
        for alloc in run.family.allocs.values()
        if alloc.superseded and alloc.desired == "run" and alloc.client in ("pending", "running")
    ]
    if not returned:
        return
    children: dict[str | None, list[Alloc]] = {}
    for alloc in run.family.allocs.values():
        children.setdefault(alloc.previous, []).append(alloc)
    for original in returned:
        if run.state.allocs[original.id].desired != "run":
            continue
        line = list(children.get(original.id, ()))
        for heir in line:
            line += children.get(heir.id, ())
        rivals = [heir for heir in line if heir.desired == "run"]
        if original.migration != "none" or any(_beats(it, original) for it in rivals if it.holds):
            run.stop(original)
            continue
        run.state.write(replace(original, superseded=False))
        for rival in rivals:
            if run.state.allocs[rival.id].desired == "run":
                run.stop(rival)


def _beats(heir: Alloc, original: Alloc) -> bool:
    strategy = original.ask.disconnect.reconcile
    better = heir.client == "running" and heir.score > original.score
    return (
        original.job.version < heir.job.version
        or strategy == "keep_replacement"
        or (strategy == "best_score" and better)
    )
