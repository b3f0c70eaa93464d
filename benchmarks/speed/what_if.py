"""`what-if --each meta.rack` on 10 racks, 1,000 nodes and 10,000 allocations."""

import random
from collections.abc import Iterator

from allocheck.impl.scheduler import Implementation
from allocheck.nomad.inputs.capture import Capture
from allocheck.operators.capture_file import format_capture
from allocheck.spec.model import Cluster, Group, JobSpec, NodeSpec, Port, Reschedule, Task
from allocheck.spec.model import events as ev
from benchmarks.speed import Row
from benchmarks.speed.first_release import FIRST_RELEASE, ROOT, first_release, timed


def capture_of(nodes: int, full: float) -> Capture:
    """Jobs of 100 allocations and of many sizes, which take about that share of the memory."""
    draw, scheduler = random.Random(1), Implementation()
    for number in range(nodes):
        meta = {"rack": f"r{number % 10}"}
        node = NodeSpec(
            f"n{number:05}", cores=tuple(range(8)), memory_mb=16000, disk_mb=10**5, meta=meta
        )
        scheduler.advance(ev.AddNode(node))
    for number in range(nodes // 10):
        task = Task(
            cpu_mhz=draw.randrange(200, 700), memory_mb=round(1600 * full * draw.uniform(0.5, 1.5))
        )
        group = Group(
            "app", 100, (task,), ports=(Port("http"),), reschedule=Reschedule(unlimited=True)
        )
        scheduler.advance(ev.RunJob(JobSpec(f"job{number}", (group,))))
    state = scheduler.state.snapshot()
    return Capture(
        Cluster(state.nodes, state.jobs, state.allocs, blocked=state.blocked, commits=state.commits)
    )


def rows() -> Iterator[Row]:
    with first_release() as then:
        path = then / "capture.json"
        path.write_text(format_capture(capture_of(1000, 0.7)))
        command = "what-if", "--snapshot", path, "--each", "meta.rack"
        now_s, then_s = (timed(it, *command)[0] for it in (ROOT, then))
    work = f"`what-if` for each of 10 racks, 1,000 nodes, 70% full, beside {FIRST_RELEASE}"
    yield Row(work, f"{now_s:.1f} s", f"{then_s:.1f} s", f"{then_s / now_s:.1f}x", "5x")
