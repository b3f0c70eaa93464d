"""`allocheck audit`: judge an operator's own cluster as it stands."""

from argparse import Namespace

from allocheck.cli.inputs import Inputs, sizes_of, tell_gaps, write_page
from allocheck.cli.output import Output
from allocheck.operators.audit import audit, doubts_in
from allocheck.operators.exposure import exposure
from allocheck.reports.operators.audit import (
    exposure_entry,
    print_exposure,
    print_findings,
    print_notes,
    remark_entry,
)
from allocheck.reports.operators.common import certainty_entry, doubt_in_words, print_doubt
from allocheck.reports.operators.page import audit_page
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
    doubts, exposures = doubts_in(capture, notes), exposure(capture)
    doubt = doubts and doubt_in_words("audit", "whether all is well", doubts)
    if doubt:
        print_doubt(output.console, doubt)
    print_findings(output.console, new, version)
    print_notes(output.console, notes)
    print_exposure(output.console, exposures)
    output.say()
    for finding_id, reason in sorted(known.items()):
        output.say(f"known  {finding_id}: {reason}", "dim")
    output.warn(baseline.warnings)
    tell_gaps(output, capture.not_modelled, capture.caveats)
    sizes, (nodes, jobs, allocs) = sizes_of(capture.cluster)
    counts = f"{plural(len(findings), 'finding')} and {plural(len(notes), 'note')}"
    output.say(summary := f"{counts} in {nodes}, {jobs} and {allocs}.", "bold")
    headline = f"{doubt} {summary}" if doubt else summary
    write_page(arguments, output, lambda: audit_page(capture.cluster, headline, remarks, exposures))
    entries = [remark_entry(it, version) | {"known": it.id in known} for it in findings]
    output.result(
        entries,
        notes=[remark_entry(it, version) for it in notes],
        exposure=list(map(exposure_entry, exposures)),
        **sizes,
        **certainty_entry(doubts),
    )
    return 1 if new else 0
