"""The reports agree with each other, work in a browser, and keep users' text as text."""

import json
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt
from playwright.sync_api import expect

from allocheck.checks.findings import provenance_of
from allocheck.checks.targets.choice import TargetChoice
from allocheck.nomad.binaries import Binary
from allocheck.reports.finding_file import format_finding, read_finding
from allocheck.reports.publish import publish
from allocheck.reports.recorder import Recorder
from allocheck.reports.run_file import format_run, read_run
from allocheck.reports.runs import Moment, Verdict
from allocheck.reports.store import Store
from allocheck.reports.terminal import as_text
from allocheck.spec.model import Reserved
from allocheck.triage.baseline import Baseline
from allocheck.triage.catalogue import known_faults
from allocheck.triage.identity import identified
from allocheck.triage.labels import fault_behind
from allocheck.triage.replay import replay
from tests.builders import job, node

SAMPLES = Path(__file__).parents[1] / "samples"
NASTY = (
    "</pre><script>document.title='x'</script>\"'$(touch${IFS}x)/../[bold]```\x1b[2J\n#日本語]]>"
)


@pytest.fixture
def store(tmp_path):
    """With a finding from a real Nomad 1.9.7: an update in place moves a core."""
    store = Store(tmp_path / "out")
    store.save(read_finding(SAMPLES / "finding-1-cores.json"))
    store.save_run(read_run(SAMPLES / "run-1.json"))
    return store


def nomad(*version, given=None):
    """A choice of target that is never opened."""
    return TargetChoice(Binary(Path("nomad"), version, given or ".".join(map(str, version))))


def nasty_finding():
    reserving = node(NASTY, meta={NASTY: NASTY}, reserved=Reserved(memory_mb=500))
    events = [reserving, job(NASTY, memory_mb=800)]
    [finding] = replay(events, TargetChoice(faults=("reserved-memory-ignored",))).findings
    as_on_nomad = provenance_of(nomad(1, 9, 7), "replay", 0)
    return replace(finding, provenance=as_on_nomad, log=NASTY)


def test_a_finding_can_be_stepped_through_by_keyboard_and_by_mouse(store, opened):
    page, [finding] = opened(publish(store)[1]), store.findings()
    last, shown = len(finding.events), page.locator("article output")
    held = page.locator(".panel:visible .unit.held")
    expect(shown).to_contain_text(f"After step {last} of {last}")
    expect(page.locator(".bars .cell.breach").first).to_contain_text("core")
    at_the_breach = held.all_inner_texts()
    page.locator(".picture").focus()
    page.keyboard.press("ArrowLeft")
    expect(shown).to_contain_text(f"After step {last - 1} of")
    assert held.all_inner_texts() not in ([], at_the_breach)
    page.keyboard.press("Home")
    expect(held).to_have_count(0)
    page.get_by_label("Next step").click()
    expect(shown).to_contain_text("After step 2 of")
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("() => document.documentElement.scrollWidth") <= 360


def test_users_text_stays_text_in_the_page(store, opened):
    store.save(nasty_finding())
    page = opened(publish(store)[1])
    assert page.title().startswith("allocheck: ")
    expect(page.locator("script")).to_have_count(1)
    expect(page.locator(".node h4").first).to_contain_text("</pre><script>document.title='x'")


def test_users_text_stays_text_in_every_file_and_steers_no_path(store, tmp_path):
    store.save(finding := nasty_finding())
    Recorder(store, "fuzz", NASTY, Baseline({finding.id: NASTY})).judge(finding, "new")
    folder = publish(store)[1].parent
    failures = ElementTree.parse(folder / "junit.xml").findall(".//skipped")
    assert "<script>" in failures[0].get("message") and "日本語" in failures[0].text
    for path in folder.rglob("*.md"):
        rendered = MarkdownIt().render(path.read_text())
        assert "<script" not in rendered and "\x1b" not in rendered
    assert "[bold]" in as_text(finding) and "\x1b" not in as_text(finding)
    script = store.script_path(finding.id)
    assert script.read_text() == store.script_path(store.ids()[1]).read_text()
    paths = [path.relative_to(tmp_path) for path in tmp_path.rglob("*")]
    assert all(
        path.parts[0] == "out" and str(path).isascii() and "$" not in str(path) for path in paths
    )


def test_all_renderings_agree_and_put_new_findings_first(store):
    [known], new = store.ids(), replace(nasty_finding(), log="")
    store.save(new)
    record = replace(store.runs()[0], id="99", verdicts={known: Verdict("known", "a reason")})
    store.save_run(record)
    report, page = publish(store)
    assert [(it.finding.id, it.standing) for it in report.entries] == [
        (new.id, "new"),
        (known, "known"),
    ]
    suite = ElementTree.parse(page.with_name("junit.xml")).find("testsuite")
    assert (suite.get("failures"), suite.get("skipped"), suite.get("tests")) == ("1", "1", "3")
    assert (
        "1 new, 1 known" in page.read_text()
        and "1 new, 1 known" in page.with_name("summary.md").read_text()
    )


def test_merging_keeps_the_best_of_each_cause_and_loses_no_run(store, tmp_path, cli):
    [finding], other = store.findings(), Store(tmp_path / "other")
    elsewhere = provenance_of(nomad(1, 7, 7), "random", 0)
    other.save(replace(finding, shrunk=False, provenance=elsewhere))
    other.save(nasty_finding())
    other.save_run(replace(store.runs()[0], id="99"))
    for _ in range(2):
        done = cli("merge", "out", "other", "--out", "all", "--json")
    merged = Store(tmp_path / "all")
    assert (done.status, len(done.json["findings"]), len(merged.runs())) == (0, 2, 2)
    assert merged.load(finding.id) == replace(finding, shows_on={"Nomad 1.7.7": True})
    assert cli("merge", "nowhere").status == cli("report", "nowhere").status == 2


def test_a_finding_of_format_1_gets_its_release_from_its_label():
    assert read_finding(SAMPLES / "finding-1-cores.json").provenance.nomad_version == (1, 9, 7)


@pytest.mark.parametrize("has_the_key", [True, False])
@pytest.mark.parametrize(
    ("target", "version", "label"),
    [
        (nomad(1, 9, 7), (1, 9, 7), "core-reassignment"),
        (nomad(1, 9, 7, given="/builds/1.11.3/nomad"), (1, 9, 7), "core-reassignment"),
        (nomad(1, 11, 3), (1, 11, 3), None),
        (TargetChoice(factory="nomad_1_9_7:make"), None, None),
    ],
)
def test_a_stored_finding_keeps_its_release(tmp_path, has_the_key, target, version, label):
    trigger = known_faults()["core-reassignment"].causes[0].trigger
    finding = identified(read_finding(SAMPLES / "finding-1-cores.json"), trigger)
    finding = replace(finding, provenance=provenance_of(target, "random", 0))
    document = json.loads(format_finding(finding))
    if not has_the_key:  # as in the first files of format 2
        document["provenance"].pop("nomad_version", None)
    (path := tmp_path / "finding.json").write_text(json.dumps(document))
    stored = read_finding(path)
    assert stored == finding and stored.provenance.nomad_version == version
    assert fault_behind(stored) == known_faults().get(label)


def test_the_released_run_format_opens_whole():
    assert format_run(read_run(SAMPLES / "run-1.json")) == (SAMPLES / "run-1.json").read_text()


def test_a_long_timeline_stays_small(store):
    recorder = Recorder(store, "fuzz", "anything", Baseline())
    for second in range(8 * 3600):
        recorder.mark(Moment(second, second, 0, 0))
    timeline = recorder.record.timeline
    assert 100 <= len(timeline) <= 401 and timeline[-1].steps == 8 * 3600 - 1
