"""`allocheck rules`"""

from argparse import Namespace

from allocheck.checks.rules import RULES
from allocheck.checks.witnesses import WITNESSES
from allocheck.cli.output import Output
from allocheck.reports.terminal import print_labelled


def run(arguments: Namespace, output: Output) -> int:
    rules = sorted(RULES, key=lambda rule: rule.id)
    for family in sorted({rule.family for rule in rules}):
        output.say(family, "bold underline")
        print_labelled(output.console, {it.id: it.statement for it in rules if it.family == family})
        output.say("  Witnesses:", "dim")
        for witness in WITNESSES:
            if witness.id.startswith(f"{family}."):
                output.say(f"    {witness.id}: {witness.description}", "dim")
        output.say()
    output.result(
        [],
        rules=[{"id": it.id, "scope": it.scope, "statement": it.statement} for it in rules],
        witnesses=[{"id": it.id, "description": it.description} for it in WITNESSES],
    )
    return 0
