"""The target that a command's flags choose."""

from argparse import Namespace

from allocheck.checks.targets.choice import TargetChoice, choose_target
from allocheck.cli.output import Output


def target_of(arguments: Namespace, output: Output) -> TargetChoice:
    flags = {name: getattr(arguments, name, None) for name in ("nomad", "fault", "target")}
    return choose_target(**flags, notify=output.notify)
