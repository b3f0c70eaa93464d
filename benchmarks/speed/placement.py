"""Placing one large job: the implementation, beside `job plan` on a real server."""

import gc
import statistics
import time
from collections.abc import Iterator
from contextlib import closing

from allocheck.checks.judge import violations_in
from allocheck.checks.rules import RULES
from allocheck.checks.rules.step import Step
from allocheck.impl.scheduler import Implementation
from allocheck.nomad.binaries import find_binary
from allocheck.nomad.records.jobs import job_payload
from allocheck.nomad.records.nodes import node_payload
from allocheck.nomad.records.settings import SETTINGS_PATH, settings_payload
from allocheck.nomad.target import NomadTarget
from allocheck.nomad.wire import Http, Rpc
from allocheck.spec.model import Cluster, Group, JobSpec, NodeSpec, Port, Spread, Task, replace
from allocheck.spec.model import events as ev
from allocheck.spec.model.releases import LAST_KNOWN
from benchmarks.speed import Row

NODES, COUNT, RACKS, REPEATS = 5000, 1200, 50, 9
# These compare every node, or every order of the plan, for each placement. That would take hours.
TOO_SLOW = {"preemption.needed", "preemption.lowest-first", "preemption.minimal"}
TOO_SLOW |= {rule.id for rule in RULES if rule.family == "score"}
WEB = JobSpec(
    "web", (Group("app", COUNT, (Task(cpu_mhz=500, memory_mb=1000),), ports=(Port("http"),)),)
)
FILLER = JobSpec("filler", (Group("app", 1, (Task(memory_mb=15500),)),), "system", priority=10)
PREEMPTION = ev.SetPreemption(("service",))
BY_RACK = (Spread("${meta.rack}"),)
CASES = (
    ("one dynamic port each", WEB, False, "10x"),
    (f"with a spread over {RACKS} racks", replace(WEB, spreads=BY_RACK), False, "100x"),
    ("by preemption, all nodes full", WEB, True, "10x"),
)  # fmt: skip


def node(number: int) -> NodeSpec:
    rack = {"rack": f"r{number % RACKS}"}
    return NodeSpec(
        f"n{number:05}", cores=tuple(range(8)), memory_mb=16000, disk_mb=10**5, meta=rack
    )


def ours(job: JobSpec, full: bool) -> float:
    """Each time on a new scheduler, so that nothing is remembered."""
    times, event = [], ev.RunJob(job)
    for _ in range(REPEATS):
        scheduler = Implementation()
        for each in [ev.AddNode(node(it)) for it in range(NODES)] + [
            ev.RunJob(FILLER),
            PREEMPTION,
        ] * full:
            scheduler.advance(each)
        before = scheduler.state.snapshot()
        gc.collect()
        gc.freeze()  # as a worker does
        started = time.perf_counter()
        scheduler.advance(ev.DryRun(event) if full else event)
        times.append(time.perf_counter() - started)
        gc.unfreeze()
    step = Step(before, event, scheduler.apply(event))
    broken = list(violations_in(step, 0, [rule for rule in RULES if rule.id not in TOO_SLOW]))
    if broken or sum(it.job.id == job.id for it in step.placed) != COUNT:
        raise SystemExit(f"{len(step.placed)} were placed: {broken}")
    return statistics.median(times)


def planned(http: Http, job: JobSpec) -> float:
    times: list[float] = []
    while len(times) < REPEATS and sum(times) < 10:
        started = time.perf_counter()
        plan = http.call("POST", "job/web/plan", {"Job": job_payload(job, "default", LAST_KNOWN)})
        times.append(time.perf_counter() - started)
        if (
            plan["FailedTGAllocs"]
            or plan["Annotations"]["DesiredTGUpdates"]["app"]["Place"] != COUNT
        ):
            raise SystemExit("Nomad did not place them all")
    return statistics.median(times)


def fill(http: Http) -> None:
    answer = http.call("POST", "jobs", {"Job": job_payload(FILLER, "default", LAST_KNOWN)})
    while http.get(f"evaluation/{answer['EvalID']}")["Status"] == "pending":
        time.sleep(0.2)
    if http.get("job/filler/summary")["Summary"]["app"]["Starting"] != NODES:
        raise SystemExit("Nomad did not fill every node")
    settings = settings_payload(Cluster(preemption=frozenset(PREEMPTION.types)))
    http.call("POST", SETTINGS_PATH, settings)


def rows() -> Iterator[Row]:
    with closing(NomadTarget(find_binary("1.11.3"))) as target:
        target.reset()
        http_port, rpc_port = target.ports
        with closing(Http(http_port, timeout_s=1800)) as http, closing(Rpc(rpc_port)) as rpc:
            for number in range(NODES):
                identity, secret = (
                    f"{it}-0000-4000-8000-{number:012}" for it in ("0" * 8, "1" * 8)
                )
                rpc.call(
                    "Node.Register", "", {"Node": node_payload(node(number), identity, secret)}
                )
            theirs = []
            for _, job, full, _ in CASES:
                if full:
                    fill(http)
                theirs.append(planned(http, job))
    for (title, job, full, aim), their_s in zip(CASES, theirs, strict=True):
        our_s = ours(job, full)
        rates = (f"{COUNT / seconds:,.0f} a second" for seconds in (our_s, their_s))
        yield Row(
            f"Place {COUNT:,} on {NODES:,} nodes, {title}", *rates, f"{their_s / our_s:.1f}x", aim
        )
