"""`what-if --each meta.rack` on 10 racks, 1,000 nodes and 10,000 allocations."""

import random
import sys
from pathlib import Path

from allocheck.impl.scheduler import Implementation
from allocheck.nomad.inputs.capture import Capture
from allocheck.operators.capture_file import format_capture
from allocheck.spec.model import Cluster, Group, JobSpec, NodeSpec, Port, Reschedule, Task
from allocheck.spec.model import events as ev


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


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(format_capture(capture_of(int(sys.argv[2]), float(sys.argv[3]))))
