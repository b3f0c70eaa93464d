"""How time and memory grow with the cluster. Each measurement has a process of its own."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from allocheck.impl.scheduler import Implementation
from allocheck.nomad.binaries import find_binary, scrubbed_environment
from allocheck.nomad.target import NomadTarget
from allocheck.nomad.wire import Http
from allocheck.spec.model import Group, JobSpec, NodeSpec, Port, Reschedule, Task
from allocheck.spec.model import events as ev
from allocheck.triage.scenario_file import format_scenario
from benchmarks.speed import Row
from benchmarks.speed.first_release import FIRST_RELEASE, ROOT, first_release, timed
from benchmarks.speed.placement import node

ALLOCS_A_NODE, ALLOCS_A_JOB = 10, 100
_GROUP = Group(
    "app", ALLOCS_A_JOB, (Task(cpu_mhz=500, memory_mb=1000),), ports=(Port("http"),),
    reschedule=Reschedule(unlimited=True),
)  # fmt: skip


def measured(*arguments: object) -> tuple[float, float, bytes]:
    """Seconds, peak MiB and output of a Python process."""
    started = time.perf_counter()
    command = [sys.executable, *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as child:
        said = child.stdout.read() if child.stdout else b""
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"{arguments} failed: {said[-500:]!r}")
    return time.perf_counter() - started, usage.ru_maxrss / 1024, said


def build(nodes: int) -> None:
    """Prints the seconds that it takes to fill the cluster, and then to replace one failure."""
    scheduler, started, times = Implementation(), time.perf_counter(), []
    for number in range(nodes):
        scheduler.advance(ev.AddNode(node(number)))
    for number in range(nodes * ALLOCS_A_NODE // ALLOCS_A_JOB):
        scheduler.advance(ev.RunJob(JobSpec(f"job{number}", (_GROUP,))))
    built = time.perf_counter()
    for number in range(51):
        scheduler.advance(ev.Report((f"job{number}.app[0]",), "failed", 86400))
        times.append(time.perf_counter())
    if len(scheduler.state.allocs) != nodes * ALLOCS_A_NODE + len(times):
        raise SystemExit("not all was placed")
    print(built - started, statistics.median(map(float.__sub__, times, [built, *times])))


def _row(work: str, small: float, large: float, unit: str, aim: str) -> Row:
    return Row(work, f"{large:,.1f} {unit}", f"{small:,.1f} {unit}", f"{large / small:.1f}x", aim)


def rows() -> Iterator[Row]:
    (_, small_mb, small), (_, large_mb, large) = (
        measured("-m", __spec__.name, it) for it in (1000, 10000)
    )
    builds, events = zip(*(map(float, it.split()) for it in (small, large)), strict=True)
    subject = "10,000 nodes and 100,000 allocations, beside a tenth"
    yield _row(f"{subject}: time", *builds, "s", "at most 12x")
    yield _row("The same: memory", small_mb, large_mb, "MiB", "at most 12x, and 1 GiB")
    yield _row(
        "The same: one failure and its replacement", *(1000 * it for it in events), "ms", "1x"
    )
    seconds = statistics.median(measured("-m", "allocheck", "--help")[0] for _ in range(5))
    yield Row("`allocheck --help`", f"{seconds:.2f} s", aim="0.3 s")


def real_state(folder: Path) -> dict:
    """The state of a real server with one node, on which one job has all its allocations."""
    binary, group = find_binary("1.11.3"), Group(**vars(_GROUP) | {"count": ALLOCS_A_NODE})
    with closing(NomadTarget(binary)) as target:
        target.reset()
        target.apply(ev.AddNode(node(0)))
        target.apply(ev.RunJob(JobSpec("job", (group,))))
        with closing(Http(target.ports[0])) as http:
            (folder / "one.snap").write_bytes(http.fetch("GET", "operator/snapshot"))
    command = [binary.path, "operator", "snapshot", "state", folder / "one.snap"]
    return json.loads(subprocess.check_output(command, env=scrubbed_environment()))


def write_copies(state: dict, copies: int, path: Path) -> None:
    """Each copy has its own node, job and allocations, and is indented as Nomad's is."""
    identities = [it["ID"] for part in ("Nodes", "Allocs", "Evals") for it in state[part]]
    with path.open("w") as file:
        for index, part in enumerate(("Nodes", "Jobs", "Allocs", "Evals", "JobSummaries")):
            text = json.dumps(state[part], indent=4)[1:-1].replace("%", "%%")
            for identity in identities:
                text = text.replace(identity, f"%(number)08d{identity[8:]}")
            text = text.replace('"job', '"job%(number)d').replace('"n00000"', '"n%(number)d"')
            file.write(("," if index else "{") + f'"{part}": [')
            file.writelines("," * bool(it) + text % {"number": it} for it in range(copies))
            file.write("]")
        file.write("}")


def audit_rows() -> Iterator[Row]:
    results = []
    with tempfile.TemporaryDirectory() as folder:
        state, path = real_state(Path(folder)), Path(folder, "state.json")
        for copies in (500, 5000):
            write_copies(state, copies, path)
            seconds, peak_mb, said = measured(
                "-m", "allocheck", "audit", "--snapshot", path, "--json"
            )
            if json.loads(said)["allocations"] != copies * ALLOCS_A_NODE:
                raise SystemExit("the audit did not see every allocation")
            results.append((seconds, peak_mb))
        size_mb = path.stat().st_size >> 20
        with first_release() as then:
            then_s = timed(then, "audit", "--snapshot", path, "--json")[0]
    times, peaks = zip(*results, strict=True)
    subject = (
        f"`audit` of 5,000 nodes and 50,000 allocations ({size_mb} MiB of JSON), beside a tenth"
    )
    yield _row(f"{subject}: time", *times, "s", "at most 12x, and 30 s")
    yield _row("The same: memory", *peaks, "MiB", "2 GiB")
    work, ratio = f"The same, beside {FIRST_RELEASE}: time", f"{then_s / times[1]:.1f}x"
    yield Row(work, f"{times[1]:.1f} s", f"{then_s:.1f} s", ratio, "2x")


def nodes_then_jobs(events: int) -> Iterator[ev.Event]:
    """Each job has one allocation, and they are of many sizes."""
    for number in range(events // 2):
        yield ev.AddNode(NodeSpec(f"n{number}"))
    for number in range(events // 2):
        group = Group("app", tasks=(Task(memory_mb=50 + number * 37 % 300),))
        yield ev.RunJob(JobSpec(f"job{number}", (group,)))


def replay_rows() -> Iterator[Row]:
    times = []
    with tempfile.TemporaryDirectory() as folder:
        for events in (400, 4000):
            path = Path(folder, "scenario.json")
            path.write_text(format_scenario(list(nodes_then_jobs(events))))
            times.append(timed(ROOT, "replay", path)[0])
    yield _row("`replay` of 2,000 nodes and 2,000 jobs, beside a tenth", *times, "s", "at most 15x")


if __name__ == "__main__":
    build(int(sys.argv[1]))
