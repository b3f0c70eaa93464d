"""Whether allocheck and real servers take the same jobs and nodes, at the edges of their values.

    python -m benchmarks.validation 1.7.7 1.11.3 PATH

Each is a generated one, with one or two of its fields set to an edge. A refusal of ours that says
"not modelled" is counted apart. Exits 1 if any other verdicts differ.
"""

import argparse
import re
import sys
from collections import Counter
from contextlib import closing, suppress
from typing import Any

from allocheck.checks.targets.choice import choose_target
from allocheck.errors import InputError
from allocheck.fuzz.generator.edges import variants
from allocheck.fuzz.generator.features import swarm
from allocheck.fuzz.generator.jobs import JobDraw
from allocheck.fuzz.generator.nodes import draw_node
from allocheck.fuzz.generator.source import RandomSource, Source
from allocheck.nomad.binaries import Version
from allocheck.nomad.calls import job_path, node_id, node_secret
from allocheck.nomad.features import require
from allocheck.nomad.records.jobs import job_payload
from allocheck.nomad.records.nodes import node_payload
from allocheck.nomad.target import NomadTarget
from allocheck.nomad.wire import Http, Refused, Rpc, Unreachable
from allocheck.spec.model import JobSpec, NodeSpec
from allocheck.spec.model import events as ev
from allocheck.spec.model.ranges import NOT_MODELLED
from allocheck.spec.model.validity import event_problem
from allocheck.triage.walk import Field

# No larger: a server checks a reschedule policy one attempt at a time.
_NUMBERS = (-1, 0, 0, 1, 1, 2, 4, 5, 9, 10, 14, 15, 100, 101, 3600, 50_000, 50_001, 65536, 10**6)
_TEXTS = ("", "a b", "a/b", "a.b", "a-b", "é", "0", "2", "*", "alloc", "all", "${meta.x}", "${x}")
_PAIRS = ("dynamic_ports", "overcommit")  # whose length no file can get wrong


def edges(field: Field, value: Any) -> tuple[Any, ...]:
    if field.choices or isinstance(value, bool):
        return field.choices or (not value,)
    if isinstance(value, int | str):
        return _NUMBERS if isinstance(value, int) else _TEXTS
    is_list = isinstance(value, tuple) and value and field.name not in _PAIRS
    return ((), value + value[:1]) if is_list else ()


def subject(source: Source, features: Any, number: int) -> JobSpec | NodeSpec:
    draw = JobDraw(source, swarm(source, features - {"pools"}, source.some(sorted(features))))
    record = draw_node(draw, f"n{number}") if source.one_in(5) else draw.job(f"job{number}")

    def one_edge(field: Field, value: Any) -> tuple[Any, ...]:
        return (source.pick(options),) if (options := edges(field, value)) else ()

    for _ in range(source.pick((1, 1, 2))):
        record = source.pick(list(variants(record, one_edge)))
    return record


def our_problem(record: JobSpec | NodeSpec, version: Version) -> str | None:
    event = ev.RunJob(record) if isinstance(record, JobSpec) else ev.AddNode(record)
    try:
        require(version, record)
    except InputError as error:  # an older server drops in silence what it does not know
        return f"{error}: {NOT_MODELLED}"
    return event_problem(event)


def its_problem(http: Http, rpc: Rpc, record: JobSpec | NodeSpec, version: Version) -> str | None:
    """Raises if the record is too broken to be written in Nomad's form."""
    try:
        if isinstance(record, NodeSpec):
            node = node_payload(record, node_id("", repr(record)), node_secret("", ""), "down")
            with closing(rpc), suppress(Unreachable):
                rpc.call("Node.Register", "", {"Node": node})
                return None
            return "it hangs up on what it cannot decode"
        with suppress(Refused):
            http.call("POST", "node/pools", {"Name": record.pool})
        http.call("POST", "jobs", {"Job": job_payload(record, "default", version) | {"Stop": True}})
        http.call("DELETE", f"{job_path(record.id, 'default')}&purge=true")
    except Refused as error:
        return str(error).partition(": ")[2]
    return None


def compare(nomad: str, count: int, seed: int) -> Counter[tuple[str, str]]:
    choice, found = choose_target(nomad=nomad), Counter[tuple[str, str]]()
    assert choice.nomad
    with closing(NomadTarget(choice.nomad)) as target:
        target.reset()
        http, rpc, version = Http(target.ports[0]), Rpc(target.ports[1]), choice.nomad.version
        for number in range(count):
            record = subject(RandomSource(seed, number), target.features, number)
            ours = our_problem(record, version)
            try:
                its = its_problem(http, rpc, record, version)
            except (InputError, LookupError, ValueError, ArithmeticError):
                its = "it cannot be sent"
            if bool(ours) == bool(its):
                found["both refuse" if ours else "both take", ""] += 1
            else:
                who = (
                    NOT_MODELLED
                    if NOT_MODELLED in (ours or "")
                    else "only we"
                    if ours
                    else "only Nomad"
                )
                found[who, re.sub(r"'[^']*'|-?\d+|\s+", " ", ours or its or "")[-130:]] += 1
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("nomad", nargs="+", metavar="VERSION|PATH")
    parser.add_argument("--count", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=1)
    arguments, differs = parser.parse_args(), False
    for nomad in arguments.nomad:
        found, totals = compare(nomad, arguments.count, arguments.seed), Counter[str]()
        for (verdict, why), count in sorted(found.items()):
            totals[verdict] += count
            if verdict.startswith("only"):
                differs = True
                print(f"  {verdict}, {count} times: {why}")
        print(f"{nomad}: {dict(totals)}", flush=True)
    sys.exit(differs)


if __name__ == "__main__":
    main()
