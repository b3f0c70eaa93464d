"""`allocheck faults`: measure which engine catches which planted fault."""

from argparse import Namespace
from collections import Counter
from dataclasses import asdict
from importlib.util import find_spec

from allocheck.checks.planted import FAULTS
from allocheck.cli.interrupts import deferred_interrupts
from allocheck.cli.output import Output
from allocheck.cli.targets import target_of
from allocheck.fuzz.fault_matrix import ENGINES, Catch, Hunt
from allocheck.fuzz.pool import Pool
from allocheck.reports.terminal import print_labelled

_SECONDS_A_CELL = 5
_SECOND_CHANCE = 24  # times as long, for a fault that too few engines caught at first
_ENGINES_NEEDED = 2
_FUZZERS = ("random", "hypothesis", "atheris")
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
    output.say(f"Steps to detection / shrunk length, within {seconds:g} s a cell (seed {seed}).")
    output.say("- is a miss; * is caught only by disagreeing with the reference.")
    output.say(_row("", engines), "bold")
    cells: dict[str, dict[str, Catch]] = {name: {} for name in names}

    def weakly_caught() -> list[str]:
        caught = Counter(it.fault for row in cells.values() for it in row.values() if it.rule)
        return [name for name in names if caught[name] < _ENGINES_NEEDED]

    def hunt(units: list[Hunt]) -> None:
        last = {unit.fault: unit.engine for unit in units}
        for catch in pool.each(units, interrupted):
            cells[catch.fault][catch.engine] = catch
            if catch.engine == last[catch.fault]:
                output.say(_row(catch.fault, [_cell(it) for it in cells[catch.fault].values()]))

    with deferred_interrupts() as interrupted, Pool(workers=arguments.workers) as pool:
        hunt([Hunt(name, engine, seed, seconds) for name in names for engine in engines])
        longer_s = seconds * _SECOND_CHANCE
        for engine in () if arguments.limit else (it for it in engines if it in _FUZZERS):
            missed = [it for it in weakly_caught() if not (interrupted() or cells[it][engine].rule)]
            if missed:
                output.say(f"Again with {engine}, for up to {longer_s:g} s:", "bold")
                hunt([Hunt(name, engine, seed, longer_s, settles=True) for name in missed])

    weak, catches = weakly_caught(), [it for row in cells.values() for it in row.values()]
    if weak:
        output.say(f"Caught by fewer than two engines: {', '.join(weak)}.", "bold")
    else:
        output.say("Each is caught by two engines or more.", "bold")
    output.result([], catches=[asdict(catch) for catch in catches])
    return 2 if weak else 0


def _cell(catch: Catch) -> str:
    if catch.rule is None:
        return "-"
    length = f"/{catch.events}" if catch.events else ""
    return f"{catch.steps}{length}{'*' * catch.rule.startswith('agreement.')}"


def _row(name: str, cells: list[str]) -> str:
    return name.ljust(_NAME_WIDTH) + "".join(cell.rjust(_CELL_WIDTH) for cell in cells)
