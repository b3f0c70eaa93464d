"""The cluster and the job files that an operator's command reads."""

import os
import shutil
from argparse import Namespace
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from functools import cached_property
from pathlib import Path

from allocheck.cli.output import Output
from allocheck.errors import InputError
from allocheck.files import write_atomically
from allocheck.nomad.binaries import PACKAGED, Binary, find_binary, is_version, version_in
from allocheck.nomad.inputs.api import Api
from allocheck.nomad.inputs.capture import NO_SETTINGS, Capture
from allocheck.nomad.inputs.jobs import OwnJob
from allocheck.nomad.inputs.live import read_cluster
from allocheck.operators.job_file import JobReader
from allocheck.operators.snapshot_file import read_snapshot
from allocheck.reports.operators.common import print_gaps
from allocheck.reports.words import plural
from allocheck.spec.model import Cluster, replace
from allocheck.spec.model.releases import LAST_KNOWN

_NO_ALGORITHM = "a snapshot lacks the scheduler's settings, so binpack is assumed"


class Inputs:
    def __init__(self, arguments: Namespace, output: Output) -> None:
        self._arguments, self._output = arguments, output
        self.namespace = os.environ.get("NOMAD_NAMESPACE", "").strip("*") or "default"

    @cached_property
    def _binary(self) -> Binary:
        given = self._arguments.nomad or shutil.which("nomad") or PACKAGED[-1]
        return find_binary(given, self._output.notify)

    def _version_given(self) -> tuple[int, int, int] | None:
        if (given := self._arguments.nomad) and is_version(given):
            major, minor, patch = version_in(given)
            return major, minor, patch
        return self._binary.version if given else None

    def cluster(self) -> Capture:
        arguments = self._arguments
        if arguments.snapshot:
            capture = read_snapshot(arguments.snapshot, lambda: self._binary, self._version_given())
        elif address := arguments.address or os.environ.get("NOMAD_ADDR"):
            with closing(Api(address, os.environ)) as api:
                capture = read_cluster(api)
        else:
            raise InputError("which cluster? Give --address or --snapshot, or set NOMAD_ADDR")
        if (kinds := getattr(arguments, "preemption", None)) is not None:
            caveats = tuple(_NO_ALGORITHM if it == NO_SETTINGS else it for it in capture.caveats)
            cluster = replace(capture.cluster, preemption=kinds)
            capture = replace(capture, cluster=cluster, caveats=caveats)
        if capture.version and capture.version > LAST_KNOWN:
            newest = ".".join(map(str, LAST_KNOWN))
            caveat = f"the cluster is newer than Nomad {newest}, and is judged as that release is"
            capture = replace(capture, caveats=(*capture.caveats, caveat))
        return capture

    def job(self, path: Path, version: tuple[int, ...] | None) -> OwnJob:
        arguments = self._arguments
        files = [Path(each) for each in arguments.var_file or ()]
        reader = JobReader(
            lambda: self._binary, version or LAST_KNOWN, arguments.var or (), files, self.namespace
        )
        return reader.read(path)


def tell_gaps(output: Output, gaps: Mapping[str, Sequence[str]], caveats: Sequence[str]) -> None:
    """Say what is not modelled, in words and in `--json`."""
    gaps = {job_id: list(each) for job_id, each in gaps.items() if each}
    print_gaps(output.console, gaps, caveats)
    output.further_keys |= {"not_modelled": gaps, "caveats": list(caveats)}


def sizes_of(cluster: Cluster) -> tuple[dict[str, int], list[str]]:
    """How many nodes, jobs and allocations it has: as keys for `--json`, and in words."""
    parts = {"node": cluster.nodes, "job": cluster.jobs, "allocation": cluster.allocs}
    keys = {f"{noun}s": len(records) for noun, records in parts.items()}
    return keys, [plural(len(records), noun) for noun, records in parts.items()]


def write_page(arguments: Namespace, output: Output, render: Callable[[], str]) -> None:
    if arguments.html:
        write_atomically(Path(arguments.html).expanduser(), render())
        output.notify(f"Page: {arguments.html}")
