"""The pages of `--html`, in a real browser."""

import pytest
from playwright.sync_api import expect

from allocheck.operators.capture_file import format_capture
from tests.operators.test_audit import EXAMPLE, captured, node, spec
from tests.reports.test_reports import NASTY


def test_each_failure_can_be_chosen_and_each_node_asked(cli, tmp_path, opened):
    cli("what-if", *EXAMPLE, "--each", "meta.rack", "--html", "page.html")
    page = opened(tmp_path / "page.html")
    expect(page.locator("h1")).to_have_text("3 of 3 failures can leave work unplaced.")
    expect(page.locator(".map .bad")).to_have_text(["n1", "n2"])
    page.get_by_label("Show").select_option(index=1)
    expect(page.locator(".map .bad")).to_have_text(["n3", "n4"])
    expect(page.locator(".view:visible")).to_contain_text("db.app finds no node: distinct_property")
    page.get_by_label("Find a node").fill("n4")
    expect(page.locator("output")).to_contain_text("is lost, with")
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("() => document.documentElement.scrollWidth") <= 360


@pytest.mark.parametrize(
    "command", [("audit",), ("explain", NASTY), ("what-if", "--each", "node")], ids=lambda it: it[0]
)
def test_names_that_hold_markup_stay_text(cli, tmp_path, opened, command):
    capture = captured(
        node(NASTY, meta={"rack": NASTY}), spec(NASTY), not_modelled={NASTY: (NASTY,)}
    )
    (tmp_path / "c.json").write_text(format_capture(capture))
    assert cli(*command, "--snapshot", "c.json", "--html", "page.html").status == 0
    page = opened(tmp_path / "page.html")
    page.locator(".map i").hover()
    assert page.title().startswith("allocheck ")
    expect(page.locator("script")).to_have_count(2)
    for place in (".map i", ".map h3", "output"):
        expect(page.locator(place)).to_contain_text("</pre><script>document.title='x'")
