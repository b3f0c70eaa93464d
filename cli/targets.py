"""The target that a command's flags choose, and the rules that it is held to."""

from argparse import Namespace

from allocheck.checks.targets.choice import TargetChoice, choose_target
from allocheck.cli.output import Output


def target_of(arguments: Namespace, output: Output, **stored: str) -> TargetChoice:
    """`stored` takes the place of flags."""
    flags = {name: getattr(arguments, name, None) for name in ("nomad", "fault", "target")} | stored
    invariants = listed(arguments, "invariants")
    choice = choose_target(**flags, invariants=invariants, notify=output.notify)
    return choice.held_to(listed(arguments, "rules"), listed(arguments, "skip_rules"))


def listed(arguments: Namespace, flag: str) -> list[str]:
    return [it.strip() for it in (getattr(arguments, flag, None) or "").split(",") if it.strip()]
