"""Choosing between an allocation whose node has come back and what replaced it meanwhile."""

from allocheck.impl.evaluation import Evaluation
from allocheck.spec.model import Alloc, replace


def settle_reconnects(run: Evaluation) -> None:
    allocs = run.allocs
    returned = allocs.live & allocs.superseded[True] & ~allocs.client["unknown"]
    if not returned:
        return
    children: dict[str | None, list[Alloc]] = {}
    for alloc in allocs.values():
        children.setdefault(alloc.previous, []).append(alloc)
    for original in allocs.select(returned):
        if run.state.allocs[original.id].desired != "run":  # it was an earlier original's rival
            continue
        descendants = list(children.get(original.id, ()))
        for heir in descendants:
            descendants += children.get(heir.id, ())
        rivals = [heir for heir in descendants if heir.live]
        if original.migration != "none" or any(_beats(heir, original) for heir in rivals):
            keep_replacement(run, original)
        else:
            run.state.write(replace(original, superseded=False))
            run.stop_all(allocs.rows_of(descendants))


def keep_replacement(run: Evaluation, original: Alloc) -> None:
    run.stop(original)


def _beats(heir: Alloc, original: Alloc) -> bool:
    """The original has always run longest, and wins a tie of scores."""
    strategy = original.ask.disconnect.reconcile
    better = heir.client == "running" and heir.score > original.score
    return (
        original.job.version < heir.job.version
        or strategy == "keep_replacement"
        or (strategy == "best_score" and better)
    )
