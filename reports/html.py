"""The HTML pages: each is one file, which loads nothing else. Their templates are in page/."""

import base64
import hashlib
import json
from dataclasses import dataclass
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup, escape

from allocheck.checks.rules import EXEMPTIONS
from allocheck.checks.witnesses import WITNESSES
from allocheck.codec import encode
from allocheck.reports.contents import Report
from allocheck.reports.coverage import coverage_in_words
from allocheck.reports.lanes import lanes_of
from allocheck.reports.runs import Moment, RunRecord
from allocheck.reports.text import printable, printable_lines
from allocheck.reports.words import duration, plural
from allocheck.triage.scenario_file import format_scenario

_PAGE = Path(__file__).with_name("page")
_PLOT_WIDTH, _PLOT_HEIGHT = 300, 90


@dataclass(frozen=True)
class Plot:
    """One count over the time of a run."""

    title: str
    points: str  # of an SVG polyline
    top: int  # the end of the vertical axis
    end: str  # and of the horizontal one, in words


def render_html(report: Report) -> str:
    return render_page(
        "index",
        report=report,
        lanes_of=lanes_of,
        plots_of=_plots,
        coverage_in_words=coverage_in_words,
        descriptions={witness.id: witness.description for witness in WITNESSES},
        conditions={name: it.condition for name, it in EXEMPTIONS.items()},
    )


def render_page(name: str, **values: object) -> str:
    """From the template of that name, with its own script and style after the shared style."""
    environment = Environment(
        loader=FileSystemLoader(_PAGE),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda it: printable(it) if type(it) is str else it,
    )
    environment.filters |= {
        "plural": plural,
        "code_spans": _code_spans,
        "lines": lambda text: escape(printable_lines(text)),
        "as_json": lambda it: json.dumps(encode(it), ensure_ascii=False),
        "as_scenario": format_scenario,
    }
    files = f"{name}.js", "page.css", f"{name}.css"
    script, *styles = ((_PAGE / it).read_text(encoding="utf-8") for it in files)
    return environment.get_template(f"{name}.html").render(
        **values,
        script=Markup(script),
        style=Markup("".join(styles)),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _code_spans(text: str) -> Markup:
    """Text between backticks is set as code. All of it is escaped."""
    parts = enumerate(printable(text).split("`"))
    return Markup().join(Markup("<code>%s</code>") % it if n % 2 else it for n, it in parts)


def _plots(run: RunRecord) -> list[Plot]:
    timeline = (Moment(0, 0, 0, 0), *run.timeline)
    end_s, plots = max(1.0, timeline[-1].seconds), []
    end = duration(round(end_s) if end_s < 300 else round(end_s / 60) * 60)
    for name in ("findings", "witnesses", "steps"):
        values = [getattr(moment, name) for moment in timeline]
        top, points = max(1, *values, len(run.witnesses) * (name == "witnesses")), []
        for moment, earlier, value in zip(timeline, [0, *values], values, strict=False):
            x = _PLOT_WIDTH * moment.seconds / end_s
            # Steps grow steadily, while the other two jump.
            heights = (value,) if name == "steps" else (earlier, value)
            points += [f"{x:.1f},{_PLOT_HEIGHT * (1 - it / top):.1f}" for it in heights]
        plots.append(Plot(name.title(), " ".join(points), top, end))
    return plots if run.timeline else []
