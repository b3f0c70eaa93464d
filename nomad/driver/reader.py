"""Reading one scenario's part of a server back as a cluster, fetching only what changed."""

import time
from collections.abc import Iterator, Mapping, Sequence, Set

from allocheck.nomad.calls import job_path, volume_path
from allocheck.nomad.driver.queries import SOURCE, get, listed
from allocheck.nomad.records import csi, jobs, nodes, status
from allocheck.nomad.records.allocs import (
    AllocStub,
    Placement,
    decode_alloc,
    embedded_job,
    read_alloc,
)
from allocheck.nomad.records.assembly import assemble
from allocheck.nomad.records.base import Stored, job_id_in
from allocheck.nomad.records.evaluations import (
    Evaluation,
    by_job,
    read_available,
    read_blocked,
    read_metrics,
    read_refusal,
    read_terms,
)
from allocheck.nomad.records.parsing import parse
from allocheck.nomad.wire import Http, Refused, decode_answer
from allocheck.spec.model import Alloc, Cluster, CsiVolume, Incident, Job, Node, replace, split_id
from allocheck.spec.model.constants import EARLIER_VERSIONS_KEPT
from allocheck.spec.model.metrics import Metrics

_EXPIRY = "max-disconnect-timeout"


class Reader:
    def __init__(self, http: Http, namespaces: list[str]) -> None:
        """The first namespace stands for the default one. The list may grow."""
        self._http, self._namespaces, self._base = http, namespaces, namespaces[0]
        self._started = time.time()
        self._nodes: dict[bytes, tuple[Node, str]] = {}  # with its class, by the server's answer
        self._jobs: dict[tuple[str, int | None], Job] = {}  # by ID and version
        self._successes: dict[str, Evaluation] = {}  # by job
        self._allocs: dict[str, tuple[Placement, Alloc]] = {}  # by ID

    def read(
        self, before: Cluster, node_ids: Mapping[str, str], evaluations: Sequence[Evaluation]
    ) -> Cluster:
        """`before` is the cluster before the event."""
        http, namespaces, base = self._http, self._namespaces, self._base
        # Every node is read again: a record can change in memory with no new index.
        found = {name: self._node(it, before.nodes.get(name)) for name, it in node_ids.items()}
        after = replace(before, nodes={name: node for name, (node, _) in found.items()})
        classes = {name: computed for name, (_, computed) in found.items()}
        stubs = {it.job(base): it for it in listed(http, status.JobStub, "jobs", namespaces)}
        current = {key: self._job(key, it.job_modify_index) for key, it in stubs.items()}
        deploys = any(it.update.max_parallel for job in self._jobs.values() for it in job.groups)
        deploys |= any(it.deployment_id for it in evaluations)  # a burst may have hidden its job
        deployments = listed(http, status.Deployment, "deployments", namespaces) if deploys else ()
        allocs = {it.id: it for it in self._read_allocs(before, node_ids, evaluations)}
        allocs = _with_collected(before, current, allocs)
        of_job = by_job(self._with_last_successes(evaluations), base)
        after = assemble(
            replace(after, jobs=current, allocs=allocs), deployments, of_job, self._clock, base
        )
        waiting = {it.job(base) for it in evaluations if it.status in ("pending", "blocked")}
        # An evaluation that is blocked again keeps its first report, so it does not count.
        latest = (own[-1] for own in of_job.values() if own[-1].modify_index > before.commits)
        complete = [it for it in latest if it.status == "complete"]
        stored = {it.id for it in deployments}
        return replace(
            after,
            stable=self._stable(after),
            history={key: own for key, it in current.items() if (own := self._history(it))},
            statuses={key: status.read_status(it, key in waiting) for key, it in stubs.items()},
            refusals={it.job(base): read_refusal(it) for it in complete if it.failures},
            metrics={it.job(base): self._metrics(it, evaluations, classes) for it in complete},
            now_s=self._clock(time.time()),
            commits=max([before.commits, http.index, *(it.modify_index for it in evaluations)]),
            incidents=tuple(self._incidents(before, after, evaluations, stored)),
        )

    def csi_volumes(self, ids: Sequence[str]) -> dict[str, CsiVolume]:
        records = {it: get(self._http, csi.Volume, volume_path(it, self._base)) for it in ids}
        return {key: csi.read_volume(it, self._base) for key, it in records.items()}

    def _clock(self, unix_s: float) -> int:
        return round(unix_s - self._started)

    def _metrics(
        self, evaluation: Evaluation, every: Sequence[Evaluation], classes: Mapping[str, str]
    ) -> Metrics:
        blocked = (read_blocked(it, classes) for it in every if it.id == evaluation.blocked_eval)
        placed = [it for it, _ in self._allocs.values() if it.eval_id == evaluation.id]
        return replace(
            read_metrics(evaluation),
            blocked=next(blocked, None),
            available={it.id: read_available(it.metrics) for it in placed},
            terms={it.id: own for it in placed if (own := read_terms(it.metrics, it.node_id))},
        )

    def _node(self, node_id: str, old: Node | None) -> tuple[Node, str]:
        try:
            data = self._http.fetch("GET", f"node/{node_id}")
        except Refused as error:
            if old is None or "not found" not in str(error):
                raise
            return replace(old, collected=True, drain=None), ""
        if data not in self._nodes:
            record = parse(nodes.Node, decode_answer(data), SOURCE)
            # A scenario knows it by name alone.
            node = replace(nodes.read_node(record, self._clock, self._volume), id="")
            self._nodes[data] = node, record.computed_class
        return self._nodes[data]

    def _volume(self, key: str) -> nodes.DynamicVolume | None:
        for stub in listed(
            self._http, Stored, "volumes", ["*"], type="host", filter=f'ID == "{key}"'
        ):
            found = get(
                self._http, nodes.DynamicVolume, f"volume/host/{key}", namespace=stub.namespace
            )
            namespace = split_id(job_id_in(found.namespace, "any", self._base))[0]
            return nodes.DynamicVolume(key, namespace, found.requested_capabilities)
        return None

    def _with_last_successes(self, evaluations: Sequence[Evaluation]) -> list[Evaluation]:
        """A job's last success says which of its blocked evaluations are over, so it is remembered
        when it is collected."""
        for it in evaluations:
            if it.status == "complete" and not it.failures:
                last = self._successes.setdefault(key := it.job(self._base), it)
                self._successes[key] = it if it.modify_index > last.modify_index else last
        return list({it.id: it for it in (*self._successes.values(), *evaluations)}.values())

    def _history(self, job: Job) -> tuple[Job, ...]:
        """The versions that have been met. One that a burst passed over is left out."""
        if not job.number:
            return ()
        own = (it for it in self._jobs.values() if (it.id, it.created) == (job.id, job.created))
        kept = {it.number: it for it in own if 0 < job.number - it.number <= EARLIER_VERSIONS_KEPT}
        return tuple(kept[number] for number in sorted(kept))

    def _job(self, job_id: str, version: int | None, alloc: bytes = b"") -> Job:
        """From the JSON of an allocation that embeds it, or else from the server."""
        if job := self._jobs.get((job_id, version)):
            return job
        value = embedded_job(alloc) if alloc else self._http.get(job_path(job_id, self._base))
        job = jobs.read_job(parse(jobs.Job, value, SOURCE), job_id)
        return self._jobs.setdefault((job_id, job.version), job)

    def _stable(self, cluster: Cluster) -> dict[str, Job]:
        stable = {
            key: it
            for key, it in cluster.stable.items()
            if key in cluster.jobs and cluster.jobs[key].created == it.created
        }
        for it in cluster.deployments.values():
            if it.status == "successful" and (job := self._jobs.get((it.job, it.version))):
                stable[it.job] = job
        return stable

    def _read_allocs(
        self, before: Cluster, node_ids: Mapping[str, str], evaluations: Sequence[Evaluation]
    ) -> Iterator[Alloc]:
        timers = [(it, self._clock(it.due_at)) for it in evaluations if it.due_at is not None]
        stubs = listed(self._http, AllocStub, "allocations", self._namespaces, task_states="false")
        for stub in sorted(stubs, key=lambda it: (it.create_index, it.name, it.node_name)):
            known = self._allocs.get(stub.id)
            if known is None or known[0].modify_index != stub.modify_index:
                self._allocs[stub.id] = self._fetch_alloc(stub, before, node_ids)
            record, alloc = self._allocs[stub.id]
            # An allocation names one follow-up, and one that is unknown may have two.
            may_expire = alloc.client == "unknown" and alloc.live
            due = [
                at_s
                for it, at_s in timers
                if it.id == record.followup_eval_id
                or (may_expire and (it.triggered_by, it.job(self._base)) == (_EXPIRY, alloc.job.id))
            ]
            yield replace(alloc, follow_up_at_s=min(due)) if due else alloc

    def _fetch_alloc(
        self, stub: AllocStub, before: Cluster, node_ids: Mapping[str, str]
    ) -> tuple[Placement, Alloc]:
        data = self._http.fetch("GET", f"allocation/{stub.id}", namespace=stub.namespace)
        record, version = decode_alloc(Placement, data, SOURCE)
        job = self._job(record.job(self._base), version, data)
        node_names = {it: name for name, it in node_ids.items()}
        alloc = read_alloc(record, job, node_names, self._clock, before.release)
        if alloc.stopped_in and (alloc.was_unknown or alloc.canary):
            # Every plan stops these again, so the index is only a bound.
            alloc = replace(alloc, stopped_in=min(alloc.stopped_in, before.commits + 1))
        known = self._allocs.get(stub.id)
        if known and known[1].stopped_in and alloc.stopped_in:  # later plans touch it too
            alloc = replace(alloc, stopped_in=known[1].stopped_in)
        return record, alloc

    def _incidents(
        self, before: Cluster, after: Cluster, evaluations: Sequence[Evaluation], stored: Set[str]
    ) -> Iterator[Incident]:
        """Evaluations that name a missing deployment, or that the wrong scheduler ran. `stored` has
        the ID of every deployment, even a purged job's, which the cluster leaves out."""
        for each in (it for it in evaluations if it.modify_index > before.commits):
            job = after.jobs.get(each.job(self._base))
            named = each.deployment_id if job and each.create_index >= job.created else None
            if job and named and named not in stored:
                detail = f"a {each.status} evaluation of {job.id} names one that does not"
                yield Incident("dangling", "deployment", detail)
            placed = (self._allocs[key] for key in after.allocs.keys() - before.allocs.keys())
            served = [alloc.job for record, alloc in placed if record.eval_id == each.id]
            # That of a stop is always a service's, and the job may be back when it runs.
            if job and not job.stopped and each.triggered_by == "job-deregister":
                served += [job] * (job.per_node and each.snapshot_index >= job.version)
            elif job and not job.stopped and each.create_index > max(before.commits, job.created):
                # One whose snapshot is older than the job has not read it. A collected one gets a
                # new index when `reapDupBlockedEvaluations` stores it again, as cancelled.
                served += [job] * (not 0 < each.snapshot_index < job.created)
            if wrong := next((it for it in served if it.type != each.type), None):
                detail = f"the {each.type} scheduler evaluated {wrong.id}, a {wrong.type} job"
                yield Incident("wrong-scheduler", each.triggered_by, detail)


def _with_collected(
    before: Cluster, jobs: Mapping[str, Job], allocs: dict[str, Alloc]
) -> dict[str, Alloc]:
    """An allocation that is gone while a job of its ID remains is kept, with a mark. It may be of
    an earlier job: before 1.7.3, a purge leaves the allocations to garbage collection."""
    remaining = {key for key, it in jobs.items() if before.jobs.get(key, it).created == it.created}
    gone = {
        key: it if it.collected else replace(it, collected=True, follow_up_at_s=None)
        for key, it in before.allocs.items()
        if key not in allocs and it.job.id in remaining
    }
    if not gone:
        return allocs
    return dict(
        sorted((allocs | gone).items(), key=lambda it: (it[1].placed_in, it[1].name, it[1].node))
    )
