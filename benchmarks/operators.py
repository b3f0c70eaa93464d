"""How far `audit` and `explain` can be trusted: both are compared with real Nomad, on generated
clusters in which the full rules found nothing."""

import argparse
import sys
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from functools import partial

from allocheck.checks.judge import Judge
from allocheck.fuzz.engines.play import play_generated
from allocheck.fuzz.generator import swarm
from allocheck.fuzz.generator.events import placeable
from allocheck.fuzz.generator.jobs import JobDraw
from allocheck.fuzz.generator.source import RandomSource
from allocheck.nomad.binaries import find_binary
from allocheck.nomad.inputs.api import Api
from allocheck.nomad.inputs.capture import Capture
from allocheck.nomad.inputs.live import read_cluster
from allocheck.nomad.target import NomadTarget
from allocheck.nomad.wire import Refused
from allocheck.operators.audit import audit
from allocheck.operators.explain import explain
from allocheck.reports.words import describe
from allocheck.spec.model import JobSpec, join_id, replace
from allocheck.spec.model import events as ev
from allocheck.triage.catalogue import causes_in
from allocheck.triage.identity import suspects
from allocheck.triage.ingredients import ingredients

JOBS_A_CLUSTER = 3


def compare(judge: Judge, capture: Capture, job: JobSpec, namespace: str) -> tuple[str, str]:
    """A disagreement is put to the rules, by running the job."""
    judge.apply(ev.DryRun(ev.RunJob(job)))
    planned = not judge.run.clusters[-1].forecast
    explained = explain(capture, replace(job, id=join_id(namespace, job.id)), runs=9, seed=0)
    if explained.doubts:
        return "explain says that it cannot tell", ""
    if explained.placeable == planned:
        return f"explain agrees: {'placed' if planned else 'refused'}", ""
    for _ in range(20):
        judge.apply(ev.DryRun(ev.RunJob(job)))
        if explained.placeable != bool(judge.run.clusters[-1].forecast):
            return "explain agrees with some of Nomad's plans, which vary", ""
    found = judge.apply(ev.RunJob(job))
    causes, used = causes_in(capture.version), ingredients(judge.run.events)
    if any(suspects(causes, each, used) for each in found):
        return "explain differs by what may be a catalogued fault", ""
    return "EXPLAIN DIFFERS", f"Nomad plans it: {planned}; {describe(ev.RunJob(job))}; {found}"


def trials(version: str, seed: int, numbers: range) -> Iterator[tuple[int, str, str]]:
    with closing(Judge(target := NomadTarget(find_binary(version)))) as judge:
        target.features -= {"timers"}  # which would ring while the cluster is read
        for number in numbers:
            if play_generated(judge, RandomSource(seed, number)).violations:
                continue
            with closing(Api(target.address, {})) as api:
                capture = read_cluster(api)
            found = [each.violation for each in audit(capture) if not each.excuse]
            yield number, "AUDIT FINDS SOMETHING" if found else "audit is silent", f"{found or ''}"
            # With the scenario's own features, so that the job suits its nodes.
            features = swarm(RandomSource(seed, number), target.features)
            # After a burst, too few rules are left to name a fault.
            for draw in range(0 if judge.run.clusters[-1].concurrent else JOBS_A_CLUSTER):
                parts = JobDraw(RandomSource(seed + 1 + draw, number), features)
                job = placeable(parts, judge.run.clusters[-1], "probe")
                job = replace(job, periodic=None, parameterized=None)  # as `explain` takes it
                try:
                    verdict, detail = compare(judge, capture, job, target.namespace)
                except Refused as error:
                    yield number, "Nomad's own plan ends in an error", str(error)
                    break
                yield number, verdict, detail
                if "differs" in verdict.lower() or judge.run.ended:
                    break


def batch(version: str, seed: int, numbers: range) -> list[tuple[int, str, str]]:
    return list(trials(version, seed, numbers))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nomad", default="1.11.3")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--scenarios", type=int, default=280)
    options = parser.parse_args()
    stats: Counter[str] = Counter()
    parts = [range(it, min(it + 14, options.scenarios)) for it in range(0, options.scenarios, 14)]
    with ProcessPoolExecutor(6) as pool:
        for results in pool.map(partial(batch, options.nomad, options.seed), parts):
            for number, verdict, detail in results:
                stats[verdict] += 1
                if detail:
                    print(f"scenario {number}: {verdict}: {detail}", flush=True)
    for verdict, count in sorted(stats.items()):
        print(f"{count:5}  {verdict}")
    return any(verdict.isupper() for verdict in stats)


if __name__ == "__main__":
    sys.exit(main())
