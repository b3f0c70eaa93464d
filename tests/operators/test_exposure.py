"""Exposure follows from the catalogue's triggers."""

from allocheck.operators.exposure import exposure
from allocheck.spec.model import Group, JobSpec, Task
from allocheck.triage.catalogue import known_faults
from benchmarks.exposure import is_foreseen
from tests.operators.test_audit import EXAMPLE, captured, node, spec

PINNED = JobSpec("db", (Group("app", tasks=(Task(cores=1),)),))


def exposed(version, *jobs):
    return {it.fault.name: it for it in exposure(captured(node("n1"), *jobs, version=version))}


def test_it_names_the_jobs_the_event_and_the_release_that_is_free_of_it():
    found = exposed((1, 9, 7), PINNED, spec("web"))["core-reassignment"]
    assert (found.jobs, found.free_from, found.severity) == (["db"], "1.10.1", "critical")
    assert "update_task" in found.events
    assert "core-reassignment" not in exposed((1, 9, 7), spec("web"))
    assert "core-reassignment" not in exposed((1, 10, 1), PINNED)


def test_nine_in_ten_catalogued_faults_are_foreseen():
    faults = known_faults().values()
    assert sum(map(is_foreseen, faults)) >= 0.9 * len(faults)


def test_it_is_advice_and_comes_worst_first(cli, tmp_path):
    (tmp_path / "known.toml").write_text('format = "allocheck-baseline/2"\n[known]\n')
    listed = cli("audit", *EXAMPLE, "--json").json
    severities = [it["severity"] for it in listed["exposure"]]
    assert severities == sorted(severities) and len(set(severities)) == 3
    with (tmp_path / "known.toml").open("a") as file:
        file.writelines({f'"{it["id"]}" = "seen"\n' for it in listed["findings"]})
    assert cli("audit", *EXAMPLE, "--baseline", "known.toml").status == 0
