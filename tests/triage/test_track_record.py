import runpy
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_page_is_what_the_catalogue_and_the_hunts_give():
    script = runpy.run_path(str(ROOT / "benchmarks" / "track_record.py"))
    assert script["PAGE"].read_text() == script["page"](), "run `make track-record`"
