"""Inputs as large as the stated limits allow. Each command must take its input whole."""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

from allocheck.impl.scheduler import Implementation
from allocheck.nomad.inputs.capture import MOST_ALLOCS, MOST_NODES, Capture
from allocheck.operators.capture_file import format_capture
from allocheck.operators.snapshot_file import MAX_BYTES
from allocheck.spec.model import Cluster, Group, JobSpec, NodeSpec, Task, replace
from allocheck.spec.model import events as ev
from allocheck.triage.scenario_file import MAX_EVENTS, MAX_EVENTS_TIMES_SIZE, format_scenario
from benchmarks.speed import Row
from benchmarks.speed.growth import measured, nodes_then_jobs, real_state, write_copies


def _row(work: str, *command: object) -> Row:
    seconds, peak_mb, said = measured("-m", "allocheck", *command, "--json")
    sizes = [f"{it:,} {key}" for key, it in json.loads(said).items() if key == "allocations"]
    return Row(", ".join([work, *sizes]), f"{seconds:.0f} s, {peak_mb:,.0f} MiB")


def _write_largest_capture(path: Path) -> None:
    """Copies of one node, each with a job of its own."""
    scheduler, count = Implementation(), MOST_ALLOCS // MOST_NODES
    scheduler.apply(ev.AddNode(NodeSpec("n")))
    group = Group("app", count, (Task(cpu_mhz=10, memory_mb=10),), disk_mb=10)
    one = scheduler.apply(ev.RunJob(JobSpec("j", (group,))))
    nodes, jobs, allocs = {}, {}, {}
    for name in map(str, range(MOST_NODES)):
        nodes[name] = replace(one.nodes["n"], name=name)
        jobs[name] = job = replace(one.jobs["j"], id=name)
        for alloc in one.allocs.values():
            key = f"{name}-{alloc.index}"
            allocs[key] = replace(alloc, id=key, job=job, node=name)
    path.write_text(format_capture(Capture(Cluster(nodes, jobs, allocs, commits=one.commits))))


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "input.json")
        events = int(MAX_EVENTS_TIMES_SIZE**0.5)
        path.write_text(format_scenario(list(nodes_then_jobs(events))))
        yield _row(f"`replay` of {events:,} nodes and jobs", "replay", path)

        size = MAX_EVENTS_TIMES_SIZE // MAX_EVENTS
        again = [ev.Evaluate(f"job{it % (size // 2)}") for it in range(MAX_EVENTS - size)]
        path.write_text(format_scenario([*nodes_then_jobs(size), *again]))
        yield _row(f"`replay` of {MAX_EVENTS:,} events on {size} of those", "replay", path)

        state = real_state(Path(folder))
        write_copies(state, 100, path)
        write_copies(state, int(MAX_BYTES * 99.5 / path.stat().st_size), path)
        work = f"`audit` of {path.stat().st_size >> 20:,} MiB of a snapshot's state"
        yield _row(work, "audit", "--snapshot", path)

        _write_largest_capture(path)
        yield _row(f"`audit` of a capture of {MOST_NODES:,} nodes", "audit", "--snapshot", path)
