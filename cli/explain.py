"""`allocheck explain`: say for every node why a job fits there or not."""

import os
from argparse import Namespace
from pathlib import Path

from allocheck.cli.inputs import Inputs, tell_gaps, write_page
from allocheck.cli.output import Output
from allocheck.nomad.inputs.jobs import OwnJob
from allocheck.operators.doubts import CONTESTED
from allocheck.operators.explain import explain, reserves_twice
from allocheck.operators.subjects import job_named, no_such_job
from allocheck.operators.trials import expecting
from allocheck.reports.operators.explain import explanation_entry, print_explanation
from allocheck.reports.operators.page import explain_page

_RUNS = 9


def run(arguments: Namespace, output: Output) -> int:
    inputs = Inputs(arguments, output)
    capture = inputs.cluster()
    if os.path.exists(arguments.subject) and not os.path.isdir(arguments.subject):
        own = inputs.job(Path(arguments.subject), capture.version)
    elif found := job_named(capture.cluster, arguments.subject, inputs.namespace):
        gaps = capture.not_modelled.get(found.id, ())
        own = OwnJob(found, gaps, mbits=capture.group_mbits.get(found.id, {}))
    else:
        raise no_such_job(capture.cluster, arguments.subject)
    own = own.as_placed(capture)
    runs, seed = arguments.runs or _RUNS, arguments.seed or 0
    explanation = explain(expecting(capture, own), own.job.spec, runs, seed)
    print_explanation(output.console, explanation, whole=arguments.all)
    gaps = own.not_modelled + (CONTESTED,) * (CONTESTED in explanation.doubts)
    caveats = list(capture.caveats)
    if fault := reserves_twice(capture):
        caveats.append(f"this release may see less room than is shown: {fault.title}")
    tell_gaps(output, {own.job.id: gaps}, caveats)
    write_page(arguments, output, lambda: explain_page(capture.cluster, explanation))
    output.result([], **explanation_entry(explanation))
    return 0
