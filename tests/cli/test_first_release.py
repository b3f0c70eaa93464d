"""What users stored with the first release still works. That release wrote these samples."""

import shutil
from pathlib import Path

import pytest

from allocheck.operators.capture_file import parse_capture
from allocheck.reports.run_file import format_run, read_run
from allocheck.reports.store import Store
from allocheck.triage.baseline import load_baseline
from allocheck.triage.catalogue import known_faults

SAMPLES = Path(__file__).parents[1] / "samples" / "4a2359b"
BASELINE = ("--baseline", SAMPLES / "baseline.toml")
CORES, EXPLORED = "cores.kept-in-place-b1fa3b", "cores.kept-in-place-84b277"
FAULT = ("--fault", "core-reassignment")


@pytest.fixture
def stored(tmp_path):
    return Store(shutil.copytree(SAMPLES / "out", tmp_path / ".allocheck"))


def test_findings_keep_their_ids_and_make_a_report(stored, cli):
    folders = sorted(it.name for it in (SAMPLES / "out" / "findings").iterdir())
    assert sorted(it.id for it in stored.findings()) == folders
    assert sorted(it["id"] for it in cli("report", "--json").json["findings"]) == folders


@pytest.mark.parametrize("path", sorted(SAMPLES.glob("out/runs/*")), ids=lambda it: it.stem)
def test_a_run_opens_whole(path):
    assert format_run(read_run(path)) == path.read_text()


def test_a_capture_can_be_audited(cli):
    assert parse_capture((SAMPLES / "capture.json").read_text(), "it").cluster.allocs
    assert cli("audit", "--snapshot", SAMPLES / "capture.json").status in (0, 1)


@pytest.mark.parametrize("command", ["replay", "shrink"])
def test_a_finding_goes_by_its_id_and_gains_a_trigger(stored, cli, command):
    done = cli(command, CORES, *FAULT, "--json")
    [finding] = done.json["findings"]
    assert (done.status, finding["id"]) == (1, CORES) and "task.cores" in finding["trigger"]


def test_the_model_checkers_finding_replays_with_its_choices(stored, cli):
    assert [it["id"] for it in cli("replay", EXPLORED, *FAULT, "--json").json["findings"]] == [
        EXPLORED
    ]


def test_a_baseline_is_migrated_through_its_stored_scenarios(stored, cli):
    done = cli("fuzz", *FAULT, *BASELINE, "--steps", 600, "--seed", 1, "--workers", 1, "--json")
    own = [it for it in done.json["findings"] if it["rule"] == "cores.kept-in-place"]
    assert (CORES, True) in {(it["id"], it["known"]) for it in own}
    assert "To narrow it" not in done.err


def test_a_baseline_is_migrated_through_the_old_catalogues_ids():
    baseline = load_baseline([str(BASELINE[1])], (1, 9, 7), lambda _: None)
    assert known_faults()["core-reassignment"].causes[0] in baseline.causes
    assert set(baseline.rules) == {"elastic.grant"}


def test_with_neither_an_entry_stands_for_its_rule_and_says_so(cli):
    done = cli("replay", SAMPLES / "out" / "findings" / CORES / "scenario.json", *FAULT, *BASELINE)
    said = " ".join(done.out.split())
    assert done.status == 0 and "1 finding" in said
    assert "every breach of cores.kept-in-place known. To narrow it" in said
