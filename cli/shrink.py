"""`allocheck shrink`: finish or redo the shrinking and confirming of one scenario."""

import shlex
from argparse import Namespace
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace

from allocheck.checks.findings import Finding, provenance_of
from allocheck.checks.judge import Judge
from allocheck.checks.targets.choice import TargetChoice
from allocheck.cli.findings import begin, conclude, report_findings
from allocheck.cli.interrupts import deferred_interrupts
from allocheck.cli.output import Output
from allocheck.cli.subjects import Subject, subject_of
from allocheck.cli.targets import target_of
from allocheck.errors import InputError
from allocheck.nomad.binaries import is_version
from allocheck.reports.words import plural
from allocheck.triage.catalogue import causes_in
from allocheck.triage.examine import Examine
from allocheck.triage.hits import Hit
from allocheck.triage.identity import is_from_first_release
from allocheck.triage.replay import OWN, migrate, played

_USUAL_SECONDS = 900


def run(arguments: Namespace, output: Output) -> int:
    subject = subject_of(arguments.scenario, arguments.out)
    stored = subject.stored
    if stored and stored.choices:
        raise InputError(f"{stored.id}: the model checker has found that nothing shorter shows it")
    target = _target(arguments, stored, output)
    recorder, unfinished = begin(arguments, target), 0
    baseline = recorder.baseline
    listed = (*baseline.causes, *causes_in(target.nomad_version))
    with deferred_interrupts() as interrupted, closing(target.open()) as judge:
        hits = _hits(judge, subject, target, interrupted)
        migrate(judge, baseline, {it.finding.violation.rule for it in hits})
        for hit in hits:
            rule = hit.finding.violation.rule
            output.notify(f"Shrinking a breach of {rule} on {target.label}")
            unit = Examine(hit, arguments.limit or _USUAL_SECONDS, listed=listed, is_wary=True)
            result = unit.run(judge, interrupted)
            if (finding := result.finding) is None:
                output.say(f"The breach of {rule} only follows from one of {hit.after}.")
                continue
            unfinished += not result.cause
            finding = replace(finding, variants=(*finding.variants, *map(str, result.variants)))
            # An ID that users may have written down stays. Any other gives way to the new one.
            if stored and (is_from_first_release(stored.id) or stored.id in baseline.reasons):
                finding = replace(finding, id=stored.id)
            recorder.keep(finding)
            if stored and stored.id != finding.id:
                output.say(f"{stored.id} is {finding.id}")
                if stored.trigger is None:
                    recorder.withdraw(stored.id)
    entries = report_findings(recorder, output)
    summary = f"{plural(len(entries), 'finding') if hits else 'No rule broken'} on {target.label}."
    if stored and not hits:
        summary = f"{stored.id} does not show on {target.label}, and is kept as it was."
    status = conclude(recorder, output, summary, "shrinking did not finish" * bool(unfinished))
    output.result(entries)
    return status


def _target(arguments: Namespace, stored: Finding | None, output: Output) -> TargetChoice:
    """The target that a stored finding was found on, unless a flag chooses another.

    A stored file may choose only a release or a planted fault, never code to run or import.
    """
    flags = shlex.split(stored.provenance.target_flags) if stored else []
    if not stored or not flags or arguments.nomad or arguments.fault or arguments.target:
        return target_of(arguments, output)
    match flags:
        case ["--fault", fault]:
            return target_of(arguments, output, fault=fault)
        case ["--nomad", release] if is_version(release):
            return target_of(arguments, output, nomad=release)
        case ["--invariants", _] if arguments.invariants:
            return target_of(arguments, output)
    raise InputError(f"{stored.id}: say which target; it was found with {shlex.join(flags)}")


def _hits(
    judge: Judge, subject: Subject, target: TargetChoice, interrupted: Callable[[], bool]
) -> list[Hit]:
    stored, provenance = subject.stored, provenance_of(target, "shrink", 0)
    for _ in range(1 if judge.target.deterministic else subject.least):
        hits = played(judge, subject.events, provenance, stored)
        if stored and OWN in hits:
            sizes = replace(hits[OWN].finding, original_events=stored.original_events)
            return [replace(hits[OWN], finding=replace(sizes, id=stored.id))]
        if hits and not stored:
            return list(hits.values())
        if interrupted():
            raise KeyboardInterrupt
    return []
