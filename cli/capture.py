"""`allocheck capture`: save a cluster's scheduling state to a file."""

from argparse import Namespace

from allocheck.cli.inputs import Inputs, sizes_of, tell_gaps
from allocheck.cli.output import Output
from allocheck.errors import InputError
from allocheck.files import write_atomically
from allocheck.operators.capture_file import format_capture


def run(arguments: Namespace, output: Output) -> int:
    path = arguments.file
    if path.exists() and not arguments.force:
        raise InputError(f"{path}: it exists; to replace it, give --force")
    capture = Inputs(arguments, output).cluster()
    write_atomically(path, format_capture(capture))
    tell_gaps(output, capture.not_modelled, capture.caveats)
    sizes, in_words = sizes_of(capture.cluster)
    output.say(f"Wrote {', '.join(in_words)} to {path}.")
    output.result([], file=str(path), **sizes)
    return 0
