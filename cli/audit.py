"""`allocheck audit`"""

from argparse import Namespace

from allocheck.cli.inputs import Inputs, tell_gaps
from allocheck.cli.output import Output
from allocheck.operators.audit import audit
from allocheck.reports.operators import print_findings, print_notes, remark_entry
from allocheck.reports.words import plural
from allocheck.triage.baseline import audit_baseline


def run(arguments: Namespace, output: Output) -> int:
    capture = Inputs(arguments, output).cluster()
    baseline = audit_baseline(arguments.baseline or ())
    remarks, cluster, version = audit(capture), capture.cluster, capture.version
    findings, notes = [it for it in remarks if not it.excuse], [it for it in remarks if it.excuse]
    known = {
        it.id: reason
        for it in findings
        if (reason := baseline.reasons.get(it.id) or baseline.rules.get(it.violation.rule))
    }
    new = [each for each in findings if each.id not in known]
    print_findings(output.console, new, version)
    print_notes(output.console, notes)
    output.say()
    for finding_id, reason in sorted(known.items()):
        output.say(f"known  {finding_id}: {reason}", "dim")
    for warning in baseline.warnings:
        output.say(warning, "yellow")
    gaps = tell_gaps(output, capture.not_modelled, capture.caveats)
    output.say(
        f"{plural(len(findings), 'finding')} and {plural(len(notes), 'note')} in "
        f"{plural(len(cluster.nodes), 'node')}, {plural(len(cluster.jobs), 'job')} and "
        f"{plural(len(cluster.allocs), 'allocation')}.",
        "bold",
    )
    output.result(
        [remark_entry(it, version) | {"known": it.id in known} for it in findings],
        notes=[remark_entry(it, version) for it in notes],
        nodes=len(cluster.nodes),
        jobs=len(cluster.jobs),
        allocations=len(cluster.allocs),
        **gaps,
    )
    return 1 if new else 0
