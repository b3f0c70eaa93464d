"""`allocheck report`: write the reports of an output folder again."""

from argparse import Namespace
from pathlib import Path

from allocheck.cli.output import Output
from allocheck.errors import InputError
from allocheck.reports.publish import publish
from allocheck.reports.store import Store
from allocheck.reports.summary import stored_entry


def run(arguments: Namespace, output: Output) -> int:
    return announce(existing_store(Path(arguments.folder or arguments.out)), output)


def existing_store(folder: Path) -> Store:
    if not (folder / "findings").is_dir() and not (folder / "runs").is_dir():
        raise InputError(f"{folder}: not an output folder of allocheck: it has no findings or runs")
    return Store(folder)


def announce(store: Store, output: Output) -> int:
    """Writing a report is a success, whatever it says."""
    contents, page = publish(store)
    output.say(f"{contents.headline.capitalize()}. Report: {page}")
    output.result([stored_entry(it, store) for it in contents.entries], report=str(page))
    return 0
