"""The entry point. A command's module is imported only when it runs, so that help is instant."""

import importlib
import os
import sys
import traceback
from argparse import Namespace
from collections.abc import Sequence

from allocheck.cli.parser import build_parser
from allocheck.errors import AllocheckError

COULD_NOT_RUN = 2


def main(argv: Sequence[str] | None = None) -> int:
    words = sys.argv[1:] if argv is None else argv
    try:
        arguments: Namespace | AllocheckError = build_parser().parse_args(words)
    except AllocheckError as error:
        arguments = error
    from allocheck.cli.output import Output
    from allocheck.cli.settings import apply_settings

    output = Output(as_json="--json" in words)
    try:
        if isinstance(arguments, AllocheckError):
            raise arguments
        apply_settings(arguments)
        command = importlib.import_module(f"allocheck.cli.{arguments.command.replace('-', '_')}")
        return int(command.run(arguments, output))
    except AllocheckError as error:
        output.fail(str(error))
    except KeyboardInterrupt:
        output.fail("interrupted")
    except BrokenPipeError:  # the reader has gone; keep the flush at exit from complaining
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except Exception as error:  # Python's own status for this, 1, would read as "findings"
        traceback.print_exc()
        output.fail(f"internal error, which is a fault of allocheck: {error!r}")
    return COULD_NOT_RUN
