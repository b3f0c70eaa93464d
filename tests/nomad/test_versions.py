"""Nomad 2, and builds from its main branch."""

import json
from dataclasses import replace

import pytest

from allocheck.checks.judge import Judge
from allocheck.checks.targets.choice import TargetChoice
from allocheck.checks.targets.reference import Reference
from allocheck.impl.scheduler import Implementation
from allocheck.nomad.binaries import find_binary, version_in
from allocheck.nomad.driver.incidents import panic_in
from allocheck.spec.model import Update
from allocheck.spec.model.releases import release_of
from allocheck.triage.catalogue import known_faults
from tests.builders import job

COMMIT = "0123456789abcdef0123456789abcdef01234567"


@pytest.mark.parametrize(
    ("said", "label", "looked_up_as"),
    [
        (f"Nomad v2.0.5\nRevision {COMMIT}", "Nomad 2.0.5", (2, 0, 5)),
        (f"Nomad v2.0.6-dev\nRevision {COMMIT}", "Nomad 2.0.6-dev (0123456789)", (2, 0, 5, 1)),
        (
            f"Nomad v1.4.0-rc.1 ({COMMIT}+CHANGES)",
            "Nomad 1.4.0-rc.1 (0123456789+CHANGES)",
            (1, 4, -1, 1),
        ),
        ("Nomad v1.9.7+ent", "Nomad 1.9.7+ent", (1, 9, 7)),
    ],
)
def test_a_binary_keeps_its_whole_version(tmp_path, said, label, looked_up_as):
    (path := tmp_path / "nomad").write_text(f"#!/bin/sh\necho '{said}'\n")
    path.chmod(0o700)
    target = TargetChoice(find_binary(str(path)))
    assert (target.label, target.nomad_version) == (label, looked_up_as)


@pytest.mark.parametrize("fix", ["1.10.1", "1.11.0"])
def test_a_development_build_need_not_have_the_fix_of_its_number_yet(fix):
    fault = replace(known_faults()["core-reassignment"], fixed_in=(fix,))
    assert fault.is_expected_on(version_in(f"{fix}-dev"))
    assert not fault.is_expected_on(version_in(fix))
    assert not fault.is_expected_on(version_in("1.11.1-dev"))


@pytest.mark.parametrize(("version", "status"), [((2, 0, 0), "pending"), ((2, 0, 1), "running")])
def test_a_job_with_an_active_deployment_is_running_from_2_0_1(version, status):
    release = release_of(version)
    run = Judge(Implementation(release), Reference(release)).play([job(update=Update(1))])
    assert (run.violations, run.clusters[-1].statuses["web"].status) == ([], status)


def test_the_refusal_of_a_purged_jobs_plan_is_no_panic():
    def logged(error):
        return [json.dumps({"@message": "error invoking scheduler", "error": error})] * 2

    refusal = 'failed to process evaluation: job "web" in namespace "scenario-1" not found'
    assert panic_in(logged(refusal)) is None
    assert panic_in(logged("cannot submit plan without job info")) is None
    assert panic_in(logged("failed to process evaluation: node not found")).kind == "panic"
