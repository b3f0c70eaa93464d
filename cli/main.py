"""The entry point. Modules are imported only when they are needed, so that help is instant."""

import gc
import os
import sys
import traceback
from collections.abc import Sequence
from importlib import import_module

from allocheck.cli.parser import build_parser
from allocheck.errors import AllocheckError

COULD_NOT_RUN = 2
_READ_A_CLUSTER = ("audit", "explain", "what-if", "capture")


def main(argv: Sequence[str] | None = None) -> int:
    words = sys.argv[1:] if argv is None else argv
    try:
        return _run(words)
    except AllocheckError as error:
        problem = str(error)
    except KeyboardInterrupt:
        problem = "interrupted"
    except BrokenPipeError:  # the reader has gone; keep the flush at exit from complaining
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return COULD_NOT_RUN
    except Exception as error:  # Python's own status for this, 1, would read as "findings"
        traceback.print_exc()
        problem = f"internal error, which is a fault of allocheck: {error!r}"
    from allocheck.cli.output import Output

    Output(as_json="--json" in words).fail(problem)
    return COULD_NOT_RUN


def _run(words: Sequence[str]) -> int:
    arguments = build_parser().parse_args(words)
    from allocheck.cli.output import Output
    from allocheck.cli.settings import apply_settings

    apply_settings(arguments)
    if arguments.command in _READ_A_CLUSTER:
        # Records are frozen and form no cycles, so the collector would search millions in vain.
        gc.set_threshold(1_000_000, 20, 20)
    command = import_module(f"allocheck.cli.{arguments.command.replace('-', '_')}")
    return int(command.run(arguments, Output(as_json="--json" in words)))
