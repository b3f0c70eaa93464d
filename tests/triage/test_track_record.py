import runpy
import tomllib
from contextlib import closing
from pathlib import Path

import pytest

from allocheck.checks.targets.choice import TargetChoice
from allocheck.nomad.binaries import version_in
from allocheck.triage.catalogue import known_faults
from allocheck.triage.scenario_file import read_scenario

ROOT = Path(__file__).parents[2]


def test_the_page_is_what_the_catalogue_and_the_hunts_give():
    script = runpy.run_path(str(ROOT / "benchmarks" / "track_record.py"))
    assert script["PAGE"].read_text() == script["page"](), "run `make track-record`"


CHANGELOG = ROOT / "benchmarks" / "changelog"
FIXES = tomllib.loads((CHANGELOG / "fixes.toml").read_text())["fix"]


@pytest.mark.parametrize("fix", FIXES, ids=lambda it: str(it["number"]))
def test_what_is_claimed_of_a_changelog_entry_has_its_evidence(fix):
    assert len(fix.keys() & {"fault", "scenario", "inexpressible"}) == 1
    if "fault" in fix:
        seen_on = map(version_in, known_faults()[fix["fault"]].faulty)
        assert min(seen_on) < version_in(fix["fixed_in"])
    if "scenario" in fix:
        with closing(TargetChoice().open()) as judge:
            run = judge.play(read_scenario(CHANGELOG / f"{fix['scenario']}.json"))
        assert (run.violations, run.no_ops) == ([], {})
