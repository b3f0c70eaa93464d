"""How far `what-if` can be trusted: generated clusters on real Nomad each lose a node.

    python -m benchmarks.what_if [--nomad 1.11.3] [--seed N] [--clusters 100]

What the server then leaves unplaced must be among the outcomes, and the copies that are proposed
for that outcome must house the work.
"""

import argparse
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from dataclasses import fields
from functools import partial
from itertools import count

from allocheck.checks.judge import Judge
from allocheck.fuzz.engines.play import play_generated
from allocheck.fuzz.generator.source import RandomSource
from allocheck.nomad.binaries import find_binary
from allocheck.nomad.inputs.api import Api
from allocheck.nomad.inputs.capture import Capture
from allocheck.nomad.inputs.live import read_cluster
from allocheck.nomad.target import NomadTarget
from allocheck.operators.simulation import Simulation
from allocheck.operators.subjects import copies
from allocheck.operators.what_if import Loss, Preparation, WhatIf
from allocheck.spec.model import Cluster, NodeSpec
from allocheck.spec.model import events as ev

# `what-if` lets hours pass, which a real server cannot.
_LEFT_OUT = {"timers", "disconnects", "stop-on-client", "bursts", "restart", "edges"}
_WORKERS, _MOST_ROUNDS = 6, 12


def settle(judge: Judge) -> Cluster:
    """As `what-if` does: every stop is confirmed, and every member of a rollout is healthy."""
    for _ in range(_MOST_ROUNDS):
        allocs = judge.run.clusters[-1].allocs.values()
        unproven = [it.address for it in allocs if it.live and it.deployment and it.healthy is None]
        if any(it.stopping for it in allocs):
            judge.apply(ev.ConfirmStop())
        elif unproven:
            judge.apply(ev.ReportHealth(tuple(unproven)))
        else:
            break
    return judge.run.clusters[-1]


def captured(target: NomadTarget) -> Capture:
    with closing(Api(target.address, {})) as api:
        return read_cluster(api)


def shortfall(capture: Capture) -> Counter[str]:
    cluster = capture.cluster
    simulation = Simulation(cluster)
    own = (it for it in cluster.jobs.values() if not it.is_parent)
    return Counter(
        {f"{job.id}.{name}": it for job in own for name, it in simulation.shortfall(job.id).items()}
    )


def trial(judge: Judge, target: NomadTarget, source: RandomSource) -> list[str]:
    play_generated(judge, source)
    before = settle(judge)
    if judge.run.violations or not (
        busy := sorted({it.node for it in before.allocs.values() if it.live})
    ):
        return []
    capture, lost = captured(target), source.pick(busy)
    [case] = WhatIf(capture, Preparation()).cases([Loss("", (lost,))], runs=20, seed=0)
    judge.apply(ev.NodeDown(lost))
    settle(judge)
    unplaced = shortfall(captured(target)) - shortfall(capture)
    if judge.run.violations:
        return []  # Nomad's own faults are not the subject
    if not (outcome := next((it for it in case.outcomes if it.unplaced == unplaced), None)):
        return [f"NO SUCH OUTCOME: {dict(unplaced)}, not {[it.unplaced for it in case.outcomes]}"]
    for remedy in outcome.remedies or ():
        for node in copies(before.nodes[remedy.node], remedy.copies, judge.run.clusters[-1].nodes):
            judge.apply(
                ev.AddNode(NodeSpec(**{it.name: getattr(node, it.name) for it in fields(NodeSpec)}))
            )
    settle(judge)
    left = shortfall(captured(target)) - shortfall(capture)
    if judge.run.violations:
        return ["it is among the outcomes", "Nomad broke a rule when the copies joined"]
    promised = {group for remedy in outcome.remedies or () for group in remedy.houses}
    said = (
        "the copies house it" if promised.isdisjoint(left) else f"THE COPIES DO NOT: {dict(left)}"
    )
    doubt = ["it says that it cannot tell"] * bool(case.doubts)
    return ["it is among the outcomes", *doubt, *[said] * bool(promised)]


def share(version: str, seed: int, clusters: int, worker: int) -> list[tuple[int, str]]:
    verdicts, compared = [], 0
    with closing(Judge(target := NomadTarget(find_binary(version)))) as judge:
        target.features -= _LEFT_OUT
        for number in count(worker, _WORKERS):
            if compared >= len(range(worker, clusters, _WORKERS)):
                break
            found = trial(judge, target, RandomSource(seed, number))
            verdicts += [(number, it) for it in found]
            compared += bool(found)
    return verdicts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nomad", default="1.11.3")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--clusters", type=int, default=100)
    given, totals = parser.parse_args(), Counter[str]()
    with ProcessPoolExecutor(_WORKERS) as pool:
        shares = pool.map(partial(share, given.nomad, given.seed, given.clusters), range(_WORKERS))
        for number, verdict in (it for each in shares for it in each):
            totals[verdict.partition(":")[0]] += 1
            if ":" in verdict:
                print(f"scenario {number}: {verdict}")
    for verdict, times in sorted(totals.items()):
        print(f"{times:5}  {verdict}")


if __name__ == "__main__":
    main()
