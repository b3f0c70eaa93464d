"""`allocheck faults`"""

from argparse import Namespace
from contextlib import closing
from dataclasses import asdict
from importlib.util import find_spec

from allocheck.checks.planted import FAULTS
from allocheck.checks.targets import TargetChoice
from allocheck.cli.interrupts import deferred_interrupts
from allocheck.cli.output import Output
from allocheck.cli.targets import target_of
from allocheck.fuzz.pool import Pool
from allocheck.fuzz.power import ENGINES, Catch, Hunt
from allocheck.nomad.server import cores
from allocheck.reports.terminal import print_labelled

_SECONDS_A_CELL = 20
_ENGINES_NEEDED = 2
_PACKAGES = {"atheris": "atheris", "prove": "crosshair"}
_NAME_WIDTH, _CELL_WIDTH = 30, 13


def run(arguments: Namespace, output: Output) -> int:
    names = target_of(arguments, output).faults or tuple(FAULTS)
    if arguments.list:
        print_labelled(output.console, {name: FAULTS[name].mistake for name in names})
        output.result([], faults=[{"name": it, "mistake": FAULTS[it].mistake} for it in names])
        return 0
    engines = [it for it in ENGINES if it not in _PACKAGES or find_spec(_PACKAGES[it])]
    seconds, seed = arguments.limit or _SECONDS_A_CELL, arguments.seed or 0
    units = [Hunt(name, engine, seed, seconds) for name in names for engine in engines]
    output.say(f"Steps to detection / shrunk length, within {seconds:g} s a cell (seed {seed}).")
    output.say("- is a miss; * is caught only by disagreeing with the reference.")
    output.say(_row("", engines), "bold")
    catches: list[Catch] = []
    workers = arguments.workers or cores()
    with deferred_interrupts() as interrupted, closing(Pool(TargetChoice(), workers)) as pool:
        for catch in pool.each(units, interrupted):
            catches.append(catch)
            if catch.engine == engines[-1]:
                output.say(
                    _row(catch.fault, [_cell(it) for it in catches if it.fault == catch.fault])
                )

    weak = [
        name
        for name in names
        if sum(it.fault == name and it.rule is not None for it in catches) < _ENGINES_NEEDED
    ]
    verdict = (
        f"Caught by fewer than two engines: {', '.join(weak)}."
        if weak
        else "Each is caught by two engines or more."
    )
    output.say(verdict, "bold")
    output.result([], catches=[asdict(catch) for catch in catches])
    return 2 if weak else 0


def _cell(catch: Catch) -> str:
    if catch.rule is None:
        return "-"
    length = f"/{catch.events}" if catch.events else ""
    return f"{catch.steps}{length}{'*' * catch.rule.startswith('agreement.')}"


def _row(name: str, cells: list[str]) -> str:
    return name.ljust(_NAME_WIDTH) + "".join(cell.rjust(_CELL_WIDTH) for cell in cells)
