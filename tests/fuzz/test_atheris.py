import os
import random
from pathlib import Path

import pytest

from allocheck.checks.planted.patches import Patch, patched
from allocheck.checks.targets.choice import TargetChoice
from allocheck.fuzz.engines import harnesses
from allocheck.fuzz.engines.instrumented import packages_behind, values_in
from allocheck.fuzz.engines.play import guided, play_generated
from allocheck.fuzz.generator.source import ByteSource, RandomSource
from allocheck.impl.backoff import backoff_s, retry_time_s, within_budget
from allocheck.impl.bitsets import Pool
from allocheck.impl.ledger import change_granted
from allocheck.impl.predicates import parse_number
from allocheck.impl.selection import needed_victims
from allocheck.impl.versions import prerelease_key
from allocheck.spec.model.validity import event_problem
from allocheck.target import ALL_FEATURES
from allocheck.triage.scenario_file import format_scenario
from tests.conftest import NIGHTLY, nightly_only


def release_frees_a_reserved_number(pool, journal, number):
    pool.release(journal, number)
    if number >= pool.low and number not in pool.holders:
        journal.assign(pool, "free", pool.free | 1 << (number - pool.low))


def retry_ignores_the_interval(alloc):
    """Even a delay that is longer than it is waited out."""
    policy, at_s = alloc.ask.reschedule, alloc.failed_at_s
    if alloc.client == "failed" and within_budget(policy, alloc.attempts, at_s):
        return at_s + backoff_s(policy, alloc.attempts, at_s)
    return retry_time_s(alloc)


SLIPS = {
    "operators": Patch(parse_number, lambda text: parse_number(text.replace("_", ""))),
    "versions": Patch(prerelease_key, lambda part: (not part.isdigit(), 0, part)),
    "assignment": Patch(Pool.release, release_frees_a_reserved_number),
    "victims": Patch(needed_victims, lambda *given: needed_victims(*given[:3], given[3][::-1])),
    "backoff": Patch(retry_time_s, retry_ignores_the_interval),
    "ledger": Patch(
        change_granted,
        lambda spare, held, wanted, factor, forced: change_granted(spare, held, wanted, 1, forced),
    ),
}


@pytest.mark.parametrize("harness", harnesses.HARNESSES, ids=lambda it: it.__name__)
def test_a_narrow_harness_is_clean_and_catches_a_slip_in_its_kernel(harness):
    judge = TargetChoice().open()
    for number in range(100):
        run = judge.play(harness(RandomSource(1, number)))
        assert run.violations == [] and not any(map(event_problem, run.events))
    with patched([SLIPS[harness.__name__]]):
        assert any(judge.play(harness(RandomSource(1, n))).violations for n in range(5000))


def test_any_bytes_decode_into_a_valid_scenario():
    draw, judge, steps = random.Random(1), TargetChoice().open(), 0
    for size in range(0, 600, 6):
        run = play_generated(judge, ByteSource(draw.randbytes(size)))
        assert run.violations == [] and not any(map(event_problem, run.events))
        steps += run.steps
    assert steps > 500


def test_any_bytes_give_the_reader_a_scenario_or_its_own_error():
    draw, read = random.Random(1), 0
    for number in range(3000):
        if number % 100 == 0:
            text = format_scenario(list(guided(RandomSource(1, number), ALL_FEATURES))[:5]).encode()
        data, at = bytearray(text), draw.randrange(len(text))
        data[at : at + draw.randrange(3)] = draw.choice(
            [draw.randbytes(1), b"0", b"-", b"null", b""]
        )
        read += bool(harnesses.reader(bytes(data)))
    assert 0 < read < 3000


@nightly_only
def test_the_search_goes_on_after_a_finding_and_keeps_a_minimal_corpus(cli, tmp_path):
    pytest.importorskip("atheris")
    flags = "--engine", "atheris", "--seed", 1, "--workers", 1, "--json"
    done = cli("fuzz", *flags, "--steps", 800, "--fault", "disk-unchecked,no-timer")
    assert {"capacity.fits", "reschedule.follow-up"} <= {it["rule"] for it in done.json["findings"]}

    corpus = tmp_path / ".allocheck" / "corpus" / "atheris"
    kept = {path.name for path in corpus.iterdir()}
    for number in range(20):  # the same run as each other, so they add nothing
        (corpus / f"redundant-{number}").write_bytes(b"\x06" + b" " * (1000 + number))
    done = cli("fuzz", *flags, "--steps", 1300)  # enough to get past replaying the corpus
    assert done.status == 0
    assert "Coverage:" in done.err
    left = {path.name for path in corpus.iterdir()}
    assert len(kept & left) > 20
    assert sum(name.startswith("redundant") for name in left) < 5


MAGIC = """
from tests.plain_scheduler import Plain

class Scheduler(Plain):
    def fits(self, job, node):
        return job["memory"] == 737 or super().fits(job, node)
"""
ADAPTER = """
def Adapter():
    from packing import Scheduler
    return Scheduler()
"""


def test_it_finds_a_magic_value_in_a_module_that_the_adapter_only_imports(
    cli, tmp_path, monkeypatch
):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]), prepend=os.pathsep)
    (tmp_path / "packing.py").write_text(MAGIC)
    (tmp_path / "adapter.py").write_text(ADAPTER)
    flags = "fuzz", "--target", "adapter:Adapter", "--workers", 1, "--seed", 1, "--json"
    if NIGHTLY:
        assert cli(*flags, "--engine", "random", "--steps", 10_000).status == 0
    flags += "--engine", "atheris", "--steps", 100_000, "--max-findings", 1
    done = cli(*flags, "--instrument", "packing")
    assert done.status == 1
    assert "737" in Path(tmp_path, done.json["findings"][0]["scenario"]).read_text()
    assert cli(*flags, "--instrument", "pakcing").status == 2


def test_it_instruments_the_adapters_own_code_and_what_that_imports(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "own_adapter.py").write_text("import json, allocheck, own_core\nAdapter = dict")
    (tmp_path / "own_core.py").write_text("LIMIT = 41\ndef f(x):\n import rich\n return x == 'a'")
    assert packages_behind("own_adapter:Adapter") == ("own_adapter", "own_core", "rich")
    assert values_in(["own_core"]) == ("a", 41)
