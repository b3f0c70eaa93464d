"""`allocheck audit`: judge an operator's own cluster as it stands."""

from argparse import Namespace

from allocheck.cli.inputs import Inputs, sizes_of, tell_gaps
from allocheck.cli.output import Output
from allocheck.operators.audit import audit
from allocheck.reports.operators import print_findings, print_notes, remark_entry
from allocheck.reports.words import plural
from allocheck.triage.baseline import audit_baseline


def run(arguments: Namespace, output: Output) -> int:
    capture = Inputs(arguments, output).cluster()
    baseline = audit_baseline(arguments.baseline or ())
    remarks, version = audit(capture), capture.version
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
    output.warn(baseline.warnings)
    tell_gaps(output, capture.not_modelled, capture.caveats)
    sizes, (nodes, jobs, allocs) = sizes_of(capture.cluster)
    counts = f"{plural(len(findings), 'finding')} and {plural(len(notes), 'note')}"
    output.say(f"{counts} in {nodes}, {jobs} and {allocs}.", "bold")
    entries = [remark_entry(it, version) | {"known": it.id in known} for it in findings]
    output.result(entries, notes=[remark_entry(it, version) for it in notes], **sizes)
    return 1 if new else 0
