"""`allocheck audit`"""

from argparse import Namespace

from allocheck.checks.baseline import known_on
from allocheck.checks.operators.audit import audit
from allocheck.cli.inputs import Inputs, tell_gaps
from allocheck.cli.output import Output
from allocheck.reports.operators import print_findings, print_notes, remark_entry
from allocheck.reports.words import plural


def run(arguments: Namespace, output: Output) -> int:
    capture = Inputs(arguments, output).cluster()
    known = known_on(arguments.baseline or (), capture.version)
    remarks, cluster, version = audit(capture), capture.cluster, capture.version
    findings, notes = [it for it in remarks if not it.excuse], [it for it in remarks if it.excuse]
    new = [each for each in findings if each.violation.id not in known]
    print_findings(output.console, new, version)
    print_notes(output.console, notes)
    output.say()
    for finding_id in sorted(known.keys() & {each.violation.id for each in findings}):
        output.say(f"known  {finding_id}: {known[finding_id]}", "dim")
    gaps = tell_gaps(output, capture.not_modelled, capture.caveats)
    output.say(
        f"{plural(len(findings), 'finding')} and {plural(len(notes), 'note')} in "
        f"{plural(len(cluster.nodes), 'node')}, {plural(len(cluster.jobs), 'job')} and "
        f"{plural(len(cluster.allocs), 'allocation')}.",
        "bold",
    )
    output.result(
        [remark_entry(it, version) | {"known": it.violation.id in known} for it in findings],
        notes=[remark_entry(it, version) for it in notes],
        nodes=len(cluster.nodes),
        jobs=len(cluster.jobs),
        allocations=len(cluster.allocs),
        **gaps,
    )
    return 1 if new else 0
