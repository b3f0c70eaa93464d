"""`allocheck merge`: join output folders into one."""

from argparse import Namespace
from pathlib import Path

from allocheck.cli.output import Output
from allocheck.cli.report import announce, existing_store
from allocheck.reports.merge import merge
from allocheck.reports.store import Store


def run(arguments: Namespace, output: Output) -> int:
    sources, into = [existing_store(Path(each)) for each in arguments.folders], Store(arguments.out)
    merge(sources, into)
    return announce(into, output)
