import random

import pytest

from allocheck.checks.planted.patches import Patch, patched
from allocheck.checks.targets.choice import TargetChoice
from allocheck.fuzz import harnesses
from allocheck.fuzz.engine import guided, play_generated
from allocheck.fuzz.source import ByteSource, RandomSource
from allocheck.spec.model.validity import event_problem
from allocheck.target import ALL_FEATURES
from allocheck.triage.scenario_file import format_scenario

SLIPS = {
    "operators": Patch("impl.predicates:_number", "or '_' in text", ""),
    "versions": Patch("impl.versions:_part_key", "int(part), ''", "0, part"),
    "assignment": Patch("impl.bitsets:Pool.release", "self.usable & ", ""),
    "victims": Patch("impl.selection:make_room", "reversed(taken)", "taken"),
    "backoff": Patch("impl.backoff:retry_time_s", "wait_s < policy.interval_s", "True"),
    "ledger": Patch("impl.ledger:change_granted", "spare - spare % factor", "spare"),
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
