import shutil
from dataclasses import replace
from pathlib import Path

import pytest

import allocheck
from allocheck.checks.rules import RULES
from allocheck.reports.finding_file import read_finding
from allocheck.reports.store import Store
from allocheck.spec.model import events as ev
from allocheck.triage.scenario_file import format_scenario
from tests.builders import job, node

SAMPLES = Path(__file__).parents[1] / "samples"
EXAMPLE = Path(__file__).parents[2] / "examples" / "scenario.json"


def test_a_clean_fuzz_run_reports_what_it_covered(cli):
    done = cli("fuzz", "--steps", 500, "--seed", 1, "--workers", 1, "--json")
    assert (done.status, done.json["findings"]) == (0, [])
    assert done.json["steps"] >= 500 and done.json["scenarios"] and done.json["seconds"]
    assert "Witnesses never reached" in done.err
    assert all(witness in done.err for witness in done.json["unreached"])


def test_flags_win_over_the_settings_file(cli, tmp_path):
    (tmp_path / "allocheck.toml").write_text("Seed = 7\r\nsteps = 1\r\nworkers = 1\r\n", "utf-16")
    assert cli("fuzz", "--json").json["seed"] == 7
    assert cli("fuzz", "--json", "--seed", 8).json["seed"] == 8


def test_settings_may_live_in_pyproject(cli, tmp_path):
    (tmp_path / "pyproject.toml").write_text("[tool.allocheck]\nwrkers = 1\n")
    done = cli("fuzz")
    assert done.status == 2
    assert "pyproject.toml: unknown setting 'wrkers'; did you mean \"workers\"?" in done.err


def test_replay_shows_each_step_and_each_no_op(cli, tmp_path):
    (tmp_path / "s.json").write_text(format_scenario([node(), job(), ev.NodeDown("n2")]))
    done = cli("replay", "s.json")
    assert done.status == 0
    assert "web.app[0] is placed on n1" in done.out
    assert "no-op: there is no node n2" in done.out


def test_users_text_stays_text(cli, tmp_path):
    (tmp_path / "s.json").write_text(format_scenario([node("[bold]x[/bold]\x1b[2J")]))
    assert "Node [bold]x[/bold]\\x1b[2J joins" in cli("replay", "s.json").out


def test_a_stored_finding_replays_by_its_id(cli, tmp_path):
    finding = read_finding(SAMPLES / "finding-1.json")
    folder = tmp_path / ".allocheck" / "findings" / finding.id
    folder.mkdir(parents=True)
    shutil.copy(SAMPLES / "finding-1.json", folder / "finding.json")
    done = cli("replay", finding.id)
    assert done.status == 0
    assert "This was found on Nomad 1.9.7; replaying on the implementation" in done.err


def test_the_example_keeps_every_rule():
    assert allocheck.replay(EXAMPLE) == []
    with pytest.raises(allocheck.AllocheckError):
        allocheck.replay(EXAMPLE.with_name("absent.json"))


def test_rules_lists_every_rule(cli):
    assert {it["id"] for it in cli("rules", "--json").json["rules"]} == {it.id for it in RULES}
    text = cli("rules").out
    assert all(rule.id in text for rule in RULES) and "\\n" not in text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["fuzz", "--time", "soon"], "--time 'soon': expected a duration"),
        (["fuzz", "--workers", "0"], "--workers '0': expected a whole number from 1"),
        (["fuzz", "--engine", "magic"], "--engine 'magic': expected one of"),
        (["fuzz", "--frobnicate"], "unrecognized arguments"),
        (["fuzz", "--nomad", "./absent"], "no such file"),
        (["fuzz", "--nomad", "file"], "cannot run it"),
        (["fuzz", "--nomad", shutil.which("true")], "not Nomad"),
        (["fuzz", "--out", "file/below"], "--out file/below: cannot write there"),
        (["fuzz", "--fault", "port-inflaton"], "did you mean port-inflation?"),
        (["fuzz", "--fault", "no-timer", "--target", "a:b"], "give only one"),
        (["fuzz", "--target", "absent"], "expected MODULE:FACTORY"),
        (["fuzz", "--target", "absent:Adapter"], "No module named 'absent'"),
        (["explore", "--profile", "all"], "--profile all: expected one of: ports"),
        (["regress"], "it needs --nomad"),
        (["explore", "--graph", "g.dot"], "it draws one profile"),
        (["replay", "absent.json"], "absent.json: cannot read it"),
        (["replay", "file"], "file: line 1, column 1: not valid JSON"),
        (["replay", "cores.exclusive-000000"], "no such finding in .allocheck"),
    ],
)
def test_bad_input_gets_one_line_and_status_2(cli, tmp_path, arguments, message):
    (tmp_path / "file").write_text("text")
    done = cli(*arguments)
    assert (done.status, done.out, len(done.err.splitlines())) == (2, "", 1)
    assert message in done.err


@pytest.mark.parametrize("arguments", [["replay", "absent"], ["rules", "--absent"]])
def test_an_error_is_still_one_json_object(cli, arguments):
    done = cli(*arguments, "--json")
    assert (done.status, done.json["findings"]) == (2, [])
    assert "absent" in done.json["error"]


def test_exemptions_are_listed_under_their_rules_and_counted_in_a_run(cli):
    rules = {it["id"]: it for it in cli("rules", "--json").json["rules"]}
    listed = {each["name"] for it in rules.values() for each in it["exemptions"]}
    assert all(it["evidence"] for it in rules.values())
    assert "Exemption turn-is-over:" in cli("rules").out
    done = cli("fuzz", "--steps", 600, "--seed", 1, "--workers", 1, "--json")
    most = next(iter(done.json["excused"]))
    assert set(done.json["excused"]) <= listed
    assert f"{most} ({done.json['excused'][most]:,})" in done.err


@pytest.mark.parametrize("given", ["1", "1.2", "./nomad"])
def test_a_stored_finding_never_chooses_a_program_to_run(cli, tmp_path, given):
    finding = read_finding(Path(__file__).parents[1] / "samples" / "finding-1.json")
    told = replace(finding.provenance, target=f"Nomad {given}", target_flags=f"--nomad {given}")
    Store(tmp_path / ".allocheck").save(replace(finding, provenance=told))
    (tmp_path / given).write_text("#!/bin/sh\ntouch ran\n")
    (tmp_path / given).chmod(0o700)
    done = cli("shrink", finding.id)
    assert done.status == 2
    assert "say which target" in done.err
    assert not (tmp_path / "ran").exists()
