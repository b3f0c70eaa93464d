"""`allocheck capture`"""

from argparse import Namespace

from allocheck.cli.inputs import Inputs, tell_gaps
from allocheck.cli.output import Output
from allocheck.errors import InputError
from allocheck.files import write_atomically
from allocheck.operators.capture_file import format_capture
from allocheck.reports.words import plural


def run(arguments: Namespace, output: Output) -> int:
    path = arguments.file
    if path.exists() and not arguments.force:
        raise InputError(f"{path}: it exists; to replace it, give --force")
    capture = Inputs(arguments, output).cluster()
    write_atomically(path, format_capture(capture))
    cluster = capture.cluster
    sizes = {
        "node": len(cluster.nodes),
        "job": len(cluster.jobs),
        "allocation": len(cluster.allocs),
    }
    gaps = tell_gaps(output, capture.not_modelled, capture.caveats)
    output.say(f"Wrote {', '.join(plural(size, it) for it, size in sizes.items())} to {path}.")
    output.result([], file=str(path), **{f"{it}s": size for it, size in sizes.items()}, **gaps)
    return 0
