"""What clients report, and what operators do to single allocations."""

from allocheck.fuzz.parts import HOUR_S, Parts
from allocheck.spec.model import Alloc, Cluster
from allocheck.spec.model import events as ev
from allocheck.spec.rescheduling.alloc_events import awaits_verdict
from allocheck.spec.rescheduling.backoff import next_delay_s


def _some_allocs(parts: Parts, allocs: list[Alloc]) -> tuple[Alloc, ...]:
    """One, several of one job, or now and then several of any."""
    if not allocs:
        return ()
    first = parts.source.pick(allocs)
    if parts.source.one_in(10):
        return parts.source.some(allocs)
    if parts.source.one_in(2):
        return parts.source.some([alloc for alloc in allocs if alloc.job.id == first.job.id])
    return (first,)


def _names(allocs: tuple[Alloc, ...]) -> tuple[str, ...]:
    """With a node only where it is needed: another target may have placed them elsewhere."""
    return tuple(dict.fromkeys(map(_name, allocs)))


def _name(alloc: Alloc) -> str:
    plain, on_its_node, of_its_kind = alloc.aliases
    return on_its_node if alloc.job.per_node else of_its_kind if alloc.canary else plain


def report_running(parts: Parts, cluster: Cluster) -> ev.Event | None:
    pending = [each for each in cluster.allocs.values() if each.live and each.client == "pending"]
    return ev.Report(_names(tuple(pending)), "running") if pending else None


def report_complete(parts: Parts, cluster: Cluster) -> ev.Event | None:
    live = [alloc for alloc in cluster.allocs.values() if alloc.live]
    finite = [alloc for alloc in live if alloc.job.type in ("batch", "sysbatch")]
    allocs = _some_allocs(parts, live if parts.source.one_in(3) else finite)
    return ev.Report(_names(allocs), "complete") if allocs else None


def report_failed(parts: Parts, cluster: Cluster) -> ev.Event | None:
    live = [alloc for alloc in cluster.allocs.values() if alloc.live]
    retried = [alloc for alloc in live if alloc.attempts]  # what failed once tends to fail again
    allocs = _some_allocs(parts, retried if retried and parts.source.one_in(2) else live)
    if not allocs:
        return None
    # Long ago, just now, or minutes to either side of the end of its delay.
    delay_s = next_delay_s(allocs[0].ask.reschedule, allocs[0].attempts, cluster.now_s)
    ago_s = parts.source.pick((48 * HOUR_S, 48 * HOUR_S, delay_s + 600, max(0, delay_s - 600), 0))
    return ev.Report(_names(allocs), "failed", ago_s)


def confirm_stop(parts: Parts, cluster: Cluster) -> ev.Event | None:
    if parts.source.one_in(3):
        stopping = [alloc for alloc in cluster.allocs.values() if alloc.stopping]
        return ev.ConfirmStop(_names(_some_allocs(parts, stopping)))
    return ev.ConfirmStop()


def report_health(parts: Parts, cluster: Cluster) -> ev.Event | None:
    waiting = [each for each in cluster.allocs.values() if each.live and awaits_verdict(each)]
    allocs = _some_allocs(parts, waiting) if parts.source.one_in(3) else tuple(waiting)
    return ev.ReportHealth(_names(allocs), not parts.source.one_in(6)) if allocs else None


def stop_alloc(parts: Parts, cluster: Cluster) -> ev.Event | None:
    live = [alloc for alloc in cluster.allocs.values() if alloc.live]
    return ev.StopAlloc(*_names((parts.source.pick(live),))) if live else None
