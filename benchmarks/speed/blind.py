"""How soon a blind search finds catalogued faults, beside the first release."""

import json
import signal
import statistics
import tempfile
from collections.abc import Iterator, Set
from math import inf
from pathlib import Path

from allocheck.nomad.binaries import version_in
from allocheck.triage.catalogue import faults_of
from benchmarks.speed import Row
from benchmarks.speed.first_release import FIRST_RELEASE, ROOT, first_release, started

FIRST_THREE = frozenset({"port-inflation", "core-reassignment", "distinct-property-reschedule"})
SEEDS = range(1801, 1811)  # nothing was tuned on these
LIMIT_S, CAUSES_S = 120, 300


def hunt(
    source: Path, release: str, seed: int, seconds: int, wanted: Set[str] = frozenset()
) -> dict[str, float]:
    """When each fault that both versions know was first hit. It ends early once all that are
    `wanted` have been found."""
    names = {
        key: fault.name
        for fault in faults_of(version_in(release))
        if fault.former_ids
        for key in (*fault.former_ids, *(fault.id_under(it.rule) for it in fault.causes))
    }
    with tempfile.TemporaryDirectory() as out, tempfile.TemporaryFile() as said:
        flags = "--nomad", release, "--seed", seed, "--time", f"{seconds}s", "--out", out
        with started(source, "fuzz", "--json", *flags, stdout=said) as search:
            missing = set(wanted)
            for line in search.stderr:
                if missing and " found " in line:
                    missing.discard(names.get(line.split()[-1]))
                    if not missing:
                        search.send_signal(signal.SIGINT)
        said.seek(0)
        result = json.load(said)
    found: dict[str, float] = {}
    for key in names.keys() & {it["id"] for it in result["findings"]}:
        found[names[key]] = min(result["found_after_s"][key], found.get(names[key], inf))
    return found


def _in_words(times: list[float]) -> str:
    each = ", ".join(f"{it:.0f}" for it in sorted(times))
    return f"{statistics.median(times):.0f} s ({each})".replace("inf", f"over {LIMIT_S}")


def first_three() -> Iterator[Row]:
    with first_release() as then:
        times: dict[Path, list[float]] = {ROOT: [], then: []}
        for seed in SEEDS:
            for source, own in times.items():
                found = hunt(source, "1.9.7", seed, LIMIT_S, FIRST_THREE)
                own.append(max(found.get(it, inf) for it in FIRST_THREE))
    ours, theirs = map(statistics.median, times.values())
    ratio = "" if inf in (ours, theirs) else f"{theirs / ours:.1f}x"
    work = f"Blind time to the first three faults on 1.9.7, beside {FIRST_RELEASE}"
    yield Row(work, *map(_in_words, times.values()), ratio, "3x")


def causes() -> Iterator[Row]:
    with first_release() as then:
        ours, theirs = (len(hunt(it, "1.11.3", SEEDS[0], CAUSES_S)) for it in (ROOT, then))
    work = f"Catalogued faults found blind in 5 minutes on 1.11.3, beside {FIRST_RELEASE}"
    yield Row(work, str(ours), str(theirs), f"{ours / theirs:.1f}x", "2x")
