"""The target that a command's flags choose, and the rules that it is held to."""

from argparse import Namespace
from dataclasses import replace

from allocheck.checks.rules import RULES_BY_ID, rules_named
from allocheck.checks.targets.choice import TargetChoice, choose_target
from allocheck.cli.output import Output
from allocheck.errors import InputError


def target_of(arguments: Namespace, output: Output) -> TargetChoice:
    skipped = skipped_rules(arguments)
    flags = {name: getattr(arguments, name, None) for name in ("nomad", "fault", "target")}
    return replace(choose_target(**flags, notify=output.notify), skipped=skipped)


def skipped_rules(arguments: Namespace) -> frozenset[str]:
    only, skip = (getattr(arguments, name, None) for name in ("rules", "skip_rules"))
    chosen = rules_named(only.split(","), "--rules") if only else frozenset(RULES_BY_ID)
    chosen -= rules_named((skip or "").split(","), "--skip-rules")
    if not chosen:
        raise InputError("--rules and --skip-rules leave no rule to judge by")
    return frozenset(RULES_BY_ID) - chosen
