"""Capture files: a cluster's scheduling fields, and no secret."""

import json
from dataclasses import dataclass
from typing import Any

from allocheck.codec import decode
from allocheck.documents import Format
from allocheck.errors import InputError
from allocheck.nomad.inputs.capture import Capture
from allocheck.nomad.inputs.jobs import job_problem
from allocheck.spec.model import Job, replace

FORMAT = Format("capture", 1)


@dataclass(frozen=True)
class _Stored(Capture):
    """An allocation names its job's ID and version, and the job is stored once."""

    older_jobs: tuple[Job, ...] = ()


def format_capture(capture: Capture) -> str:
    cluster = capture.cluster
    versions = {(it.job.id, it.job.version): it.job for it in cluster.allocs.values()}
    older = tuple(job for job in versions.values() if cluster.jobs.get(job.id) != job)
    allocs = {
        key: replace(it, job=Job(it.job.id, (), version=it.job.version))
        for key, it in cluster.allocs.items()
    }
    stored = _Stored(
        **vars(replace(capture, cluster=replace(cluster, allocs=allocs))), older_jobs=older
    )
    return _lines(FORMAT.document(stored), depth=3) + "\n"


def _lines(value: Any, depth: int) -> str:
    """JSON with one entry a line down to this depth, so that each record is on one line."""
    if not (depth and value and isinstance(value, dict)):
        return json.dumps(value, ensure_ascii=False)
    rows = (
        f"{json.dumps(key, ensure_ascii=False)}: {_lines(it, depth - 1)}"
        for key, it in value.items()
    )
    return "{\n" + ",\n".join(rows) + "\n}"


def parse_capture(text: str, source: str) -> Capture:
    stored = decode(_Stored, FORMAT.parse(text, source), source)
    cluster, allocs = stored.cluster, {}
    versions = {(job.id, job.version): job for job in (*stored.older_jobs, *cluster.jobs.values())}
    for job in versions.values():
        if problem := job_problem(job):
            raise InputError(f"{source}: job {job.id}: {problem}")
    for part, field in (("nodes", "name"), ("jobs", "id"), ("allocs", "id")):
        for key, record in getattr(cluster, part).items():
            if key != getattr(record, field):
                raise InputError(f"{source}: cluster.{part}.{key}: its {field} is not its key")
    for key, alloc in cluster.allocs.items():
        version = versions.get((alloc.job.id, alloc.job.version))
        if not (version and version.group(alloc.group) and alloc.node in cluster.nodes):
            raise InputError(f"{source}: cluster.allocs.{key}: its job, group or node is missing")
        allocs[key] = replace(alloc, job=version)
    fields = {key: it for key, it in vars(stored).items() if key != "older_jobs"}
    return replace(Capture(**fields), cluster=replace(cluster, allocs=allocs))
