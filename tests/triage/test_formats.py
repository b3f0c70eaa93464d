import json
import runpy
from dataclasses import replace
from pathlib import Path

import pytest

from allocheck.codec import encode
from allocheck.errors import InputError
from allocheck.files import write_atomically
from allocheck.fuzz.engines.play import guided
from allocheck.fuzz.generator.source import RandomSource
from allocheck.reports.finding_file import format_finding, read_finding
from allocheck.reports.store import Store
from allocheck.spec.model import events as ev
from allocheck.target import ALL_FEATURES
from allocheck.triage.scenario_file import format_scenario, parse_scenario, read_scenario
from tests.builders import job, node

SAMPLES = Path(__file__).parents[1] / "samples"
EVENTS = (node(meta={"café": "Ünï"}), job())
TEXT = format_scenario(EVENTS)


def sample_name(path):
    return str(path.relative_to(SAMPLES))


def scenario(*events):
    return json.dumps({"format": "allocheck-scenario/1", "events": events})


def test_generated_scenarios_survive_a_round_trip():
    for number in range(100):
        events = tuple(guided(RandomSource(5, number), ALL_FEATURES))
        assert parse_scenario(format_scenario(events), "generated") == events


@pytest.mark.parametrize("path", sorted(SAMPLES.rglob("scenario*.json")), ids=sample_name)
def test_every_released_scenario_format_opens_whole(path):
    assert [encode(it) for it in read_scenario(path)] == json.loads(path.read_text())["events"]


@pytest.mark.parametrize("path", sorted(SAMPLES.rglob("finding*.json")), ids=sample_name)
def test_every_released_finding_format_opens_whole(path):
    stored, now = json.loads(path.read_text()), json.loads(format_finding(read_finding(path)))
    del stored["format"], stored["violation"]["tags"]  # which are in the ID
    if version := now["provenance"].pop("nomad_version", None):  # which was only in the label
        assert stored["provenance"]["target"] == "Nomad {}.{}.{}".format(*version)
    assert {key: now[key] for key in stored} == stored


@pytest.mark.parametrize(
    "data",
    [
        TEXT.encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        TEXT.encode("utf-16-le"),
        TEXT.encode("utf-16-be"),
        TEXT.encode("utf-32"),
        TEXT.replace("\n", "\r\n").encode(),
        TEXT.replace('"event"', '"Event"').replace("add_node", "ADD_NODE").encode(),
    ],
)
def test_files_as_people_save_them(tmp_path, data):
    (tmp_path / "s.json").write_bytes(data)
    assert read_scenario(tmp_path / "s.json") == EVENTS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "the file is empty"),
        ('{"format": ', "line 1, column 12: not valid JSON"),
        ("[]", "not a scenario"),
        ("[" * 101, "nested deeper than the limit of 100"),
        ('{"format": 1, "format": 2}', "'format' is given twice"),
        ('{"format": "allocheck-scenario/9"}', "unknown format 'allocheck-scenario/9'"),
        (scenario(*[0] * 100_001), "more events than the limit of 100000"),
        (
            format_scenario([job(count=50_000), *[ev.Wait(1)] * 1000]),
            "1,001 events on 50,000 nodes and allocations are too many",
        ),
        (scenario({"node": "n1"}), 'events[0]: the field "event" is missing'),
        (scenario({"event": "node_dwn"}), "unknown event 'node_dwn'; did you mean \"node_down\"?"),
        (scenario({"event": "node_up", "nod": "n"}), "unknown field 'nod'; did you mean \"node\"?"),
        (
            scenario({"event": "wait", "seconds": True}),
            "events[0].seconds: expected a whole number",
        ),
        (scenario({"event": "wait", "seconds": -1}), "events[0].seconds: -1 is not between"),
        (scenario({"event": "node_up", "node": "\ud800"}), "half of a surrogate pair"),
        (scenario({"event": "confirm_stop", "allocs": ["web"]}), "is not a name such as"),
        (
            scenario(encode(job(memory_mb=1))),
            "events[0].job.groups[0].tasks[0].memory_mb: 1 is not",
        ),
        (scenario(encode(node(meta={"v": "1" * 5000}))), "over the limit of 4096 characters"),
        (scenario(encode(job(cores=1, cpu_mhz=5))), "cpu_mhz or cores, not both"),
        (scenario(encode(node(dynamic_ports=(9, 1)))), "events[0].node.dynamic_ports"),
    ],
    ids=lambda value: value[:30],
)
def test_bad_input_names_the_place_and_the_cause(text, message):
    with pytest.raises(InputError) as error:
        parse_scenario(text, "s.json")
    assert str(error.value).startswith("s.json: ")
    assert message in str(error.value)


@pytest.mark.parametrize(
    ("data", "message"),
    [(b" " * (10 * 2**20 + 1), "limit of 10 MiB"), (TEXT.encode("cp1252"), "line 4: not UTF-8")],
    ids=["oversized", "cp1252"],
)
def test_unreadable_files(tmp_path, data, message):
    (tmp_path / "s.json").write_bytes(data)
    with pytest.raises(InputError, match=message):
        read_scenario(tmp_path / "s.json")


def test_the_manuals_tables_are_what_the_types_give():
    script = runpy.run_path(str(Path(__file__).parents[2] / "docs" / "scenario_tables.py"))
    page = script["PAGE"].read_text()
    assert page == script["page"](), "run `make docs`"
    assert "| `node_down` |" in page and "| NodeSpec |" in page


def test_a_failed_write_loses_nothing(tmp_path, monkeypatch):
    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    write_atomically(tmp_path / "kept", "old")
    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(InputError, match="No space left"):
        write_atomically(tmp_path / "kept", "new")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("kept", "old")]


def test_a_finding_with_an_impossible_rate_is_refused(tmp_path):
    stored = json.loads((SAMPLES / "finding-1.json").read_text()) | {"reproduced": 9, "replays": 5}
    (tmp_path / "f.json").write_text(json.dumps(stored))
    with pytest.raises(InputError, match="replays: expected between"):
        read_finding(tmp_path / "f.json")


def test_a_raw_hit_does_not_replace_a_confirmed_finding(tmp_path):
    store, confirmed = Store(tmp_path), read_finding(SAMPLES / "finding-1.json")
    raw = replace(confirmed, shrunk=False, reproduced=0, replays=0)
    assert [store.keep(each) for each in (raw, confirmed, raw)] == [raw, confirmed, confirmed]
    assert store.load(confirmed.id) == confirmed
