"""Every way out of a rule has a name, a condition and evidence, and is counted."""

import ast
from pathlib import Path

import pytest

import allocheck.checks.rules
from allocheck.checks.judge import Judge
from allocheck.checks.rules import EXEMPTIONS, RULES
from allocheck.checks.rules.base import Exemption
from allocheck.checks.targets.reference import Reference
from allocheck.spec.model import events as ev
from tests.builders import job, node


def test_every_exemption_that_is_defined_is_listed_under_a_rule():
    calls = [
        it
        for path in Path(allocheck.checks.rules.__file__).parent.glob("*.py")
        for it in ast.walk(ast.parse(path.read_text()))
        if isinstance(it, ast.Call) and ast.unparse(it.func) == Exemption.__name__
    ]
    assert sorted(ast.literal_eval(it.args[0]) for it in calls) == sorted(EXEMPTIONS)


@pytest.mark.parametrize("rule", RULES, ids=lambda it: it.id)
def test_a_rule_and_its_exemptions_cite_evidence(rule):
    texts = [
        rule.evidence,
        *(text for it in rule.exemptions for text in (it.condition, it.evidence)),
    ]
    assert all(len(text) > 10 and text.endswith(".") for text in texts)


def test_a_run_counts_the_exemptions_that_fire():
    run = Judge(Reference()).play([node(), job(), ev.Report(("web.app[0]",), "complete")])
    assert (run.violations, run.excused) == ([], {"service-completed": 1})
