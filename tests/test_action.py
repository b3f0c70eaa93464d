"""The GitHub action, and our own workflows."""

import asyncio
import os
import subprocess
import sys
from pathlib import Path

import pytest
import rattler
import yaml

ROOT = Path(__file__).parent.parent
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
WORKFLOWS = sorted((ROOT / ".github" / "workflows").glob("*.yml"))


def search(folder, program, **inputs):
    """Runs the action's script as GitHub would. Gives its status, its summary and its outputs."""
    [step] = (it for it in ACTION["runs"]["steps"] if it.get("id") == "search")
    given = {name: it.get("default") for name, it in ACTION["inputs"].items()} | inputs
    variables = {
        key: given[it.split()[1].removeprefix("inputs.")] for key, it in step["env"].items()
    }
    files = {name: folder / name for name in ("GITHUB_STEP_SUMMARY", "GITHUB_OUTPUT")}
    (command := folder / "allocheck" / "bin" / "allocheck").parent.mkdir(parents=True)
    command.write_text(f"#!/bin/sh\n{program}\n")
    command.chmod(0o700)
    done = subprocess.run(
        ["bash", "-eo", "pipefail", "-c", step["run"]],
        cwd=folder,
        env={**os.environ, **variables, **files, "RUNNER_TEMP": folder},
    )
    return done.returncode, *(it.read_text() for it in files.values())


def test_inputs_reach_the_command_as_text(tmp_path):
    odd = "$(touch ran) 'bin/nomad"
    inputs = {"baseline": "a b.toml\n\nc.toml\n", "arguments": "--seed 1\n--workers 2"}
    search(tmp_path, 'printf "%s\\n" "$@" > said', nomad=odd, against="base", **inputs)
    assert (tmp_path / "said").read_text().splitlines() == [
        *("fuzz", f"--nomad={odd}", "--time=3m", "--out=.allocheck", "--baseline=catalogue"),
        *("--baseline=a b.toml", "--baseline=c.toml", "--against=base"),
        *("--seed", "1", "--workers", "2"),
    ]
    assert not (tmp_path / "ran").exists()


@pytest.mark.nomad
def test_a_finding_fails_the_job_and_is_in_its_summary(nomad, tmp_path):
    # A real 1.9.7, claiming to be a release that has the fix.
    impostor = tmp_path / "nomad"
    impostor.write_text(
        f'#!/bin/sh\n[ "$1" = version ] && echo Nomad v1.10.1 || exec {nomad("1.9.7").path} "$@"\n'
    )
    impostor.chmod(0o700)
    aim = "--around core-reassignment --rules cores.kept-in-place --max-findings 1 --workers 1"
    program = f'exec {sys.executable} -m allocheck "$@"'
    status, summary, outputs = search(
        tmp_path, program, nomad="./nomad", arguments=f"{aim} --seed 1"
    )
    assert (status, outputs) == (1, "status=1\n")
    assert "## `cores.kept-in-place-" in summary


def test_a_run_that_could_not_start_shows_no_older_summary(tmp_path):
    (report := tmp_path / ".allocheck" / "report").mkdir(parents=True)
    (report / "summary.md").write_text("# allocheck: no findings")
    status, summary, _ = search(tmp_path, "exit 2", nomad="absent")
    assert status == 2
    assert summary.startswith("allocheck could not run")


@pytest.mark.parametrize("path", WORKFLOWS, ids=lambda it: it.name)
def test_a_workflow_uses_the_action_and_ends_within_six_hours(path):
    jobs = yaml.safe_load(path.read_text())["jobs"].values()
    assert all(job["timeout-minutes"] < 360 for job in jobs)
    uses = [step["with"] for job in jobs for step in job["steps"] if step.get("uses") == "./"]
    assert uses
    assert all((ROOT / it["baseline"]).is_file() for it in uses)


def test_the_workflows_pass_actionlint(tmp_path):
    async def install():
        system = rattler.VirtualPackage.detect()
        records = await rattler.solve(["conda-forge"], ["actionlint"], virtual_packages=system)
        await rattler.install(records, target_prefix=tmp_path, show_progress=False)

    try:
        asyncio.run(install())
    except Exception as error:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"no actionlint: {error}")
    command = [tmp_path / "bin" / "actionlint", *WORKFLOWS]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
