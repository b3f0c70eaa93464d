"""`allocheck explain`: say for every node why a job fits there or not."""

import os
from argparse import Namespace
from pathlib import Path

from allocheck.cli.inputs import Inputs, tell_gaps
from allocheck.cli.output import Output
from allocheck.nomad.inputs.capture import Capture
from allocheck.nomad.inputs.jobs import OwnJob
from allocheck.operators.explain import explain
from allocheck.operators.subjects import job_named, no_such_job
from allocheck.reports.operators import explanation_entry, print_explanation
from allocheck.spec.model.releases import LAST_KNOWN
from allocheck.triage.catalogue import known_faults

_RUNS = 9


def run(arguments: Namespace, output: Output) -> int:
    inputs = Inputs(arguments, output)
    capture = inputs.cluster()
    if os.path.exists(arguments.subject) and not os.path.isdir(arguments.subject):
        own = inputs.job(Path(arguments.subject), capture.version)
    elif found := job_named(capture.cluster, arguments.subject, inputs.namespace):
        own = OwnJob(found, capture.not_modelled.get(found.id, ()))
    else:
        raise no_such_job(capture.cluster, arguments.subject)
    own = own.as_placed(knows_volumes=capture.knows_volumes)
    job, not_modelled = own.job, own.not_modelled
    explanation = explain(capture, job.spec, arguments.runs or _RUNS, arguments.seed or 0)
    print_explanation(output.console, explanation, whole=arguments.all)
    if explanation.contested:
        not_modelled += ("which of two overlapping asks for devices is served first",)
    tell_gaps(output, {job.id: not_modelled}, (*capture.caveats, *_warnings(capture)))
    output.result([], **explanation_entry(explanation))
    return 0


def _warnings(capture: Capture) -> list[str]:
    """The one catalogued fault that changes the sums of most real clusters."""
    fault = known_faults()["reserved-cpu-twice"]
    reserves = any(node.reserved.cpu_mhz for node in capture.cluster.nodes.values())
    applies = reserves and fault.is_expected_on(capture.version or LAST_KNOWN)
    return [f"this release may see less room than is shown: {fault.title}"] * applies
