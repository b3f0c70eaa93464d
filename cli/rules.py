"""`allocheck rules`: print the rules and their witnesses."""

from argparse import Namespace
from dataclasses import asdict

from allocheck.checks.rules import RULES
from allocheck.checks.rules.base import Rule
from allocheck.checks.rules.sets import set_of
from allocheck.checks.witnesses import WITNESSES
from allocheck.cli.output import Output
from allocheck.reports.terminal import print_labelled


def run(arguments: Namespace, output: Output) -> int:
    rules = sorted(RULES, key=lambda rule: rule.id)
    for family in sorted({rule.family for rule in rules}):
        output.say(family, "bold underline")
        print_labelled(output.console, {it.id: _told(it) for it in rules if it.family == family})
        output.say("  Witnesses:", "dim")
        for witness in WITNESSES:
            if witness.id.startswith(f"{family}."):
                output.say(f"    {witness.id}: {witness.description}", "dim")
        output.say()
    witnesses = [{"id": it.id, "description": it.description} for it in WITNESSES]
    output.result([], rules=[_entry(it) for it in rules], witnesses=witnesses)
    return 0


def _told(rule: Rule) -> list[str]:
    lines = [rule.statement, f"Severity: {rule.severity}", f"Set: {set_of(rule)}"]
    lines.append(f"Evidence: {rule.evidence}")
    lines += [f"Exemption {it.name}: {it.condition} ({it.evidence})" for it in rule.exemptions]
    return [*lines, ""]


def _entry(rule: Rule) -> dict[str, object]:
    return {
        "id": rule.id,
        "set": set_of(rule),
        "scope": rule.scope,
        "severity": rule.severity,
        "statement": rule.statement,
        "evidence": rule.evidence,
        "exemptions": [asdict(it) for it in rule.exemptions],
    }
