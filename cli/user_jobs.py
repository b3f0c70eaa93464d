"""`fuzz --job`: reading an operator's job files, and choosing the nodes to fuzz them on."""

from argparse import Namespace
from pathlib import Path

from allocheck.checks.targets.choice import TargetChoice
from allocheck.cli.inputs import Inputs, tell_gaps
from allocheck.cli.output import Output
from allocheck.errors import InputError
from allocheck.fuzz.user_jobs import UserJobs
from allocheck.fuzz.user_jobs.adapting import adapted, cuts
from allocheck.fuzz.user_jobs.clusters import csi_volumes_for, made_for, picked_for
from allocheck.nomad.features import Unsupported, require
from allocheck.spec.model import Cluster, CsiPlugin, replace
from allocheck.spec.model import events as ev
from allocheck.spec.model.releases import LAST_KNOWN
from allocheck.spec.model.validity import event_problem


def user_jobs(arguments: Namespace, target: TargetChoice, output: Output) -> UserJobs | None:
    if not arguments.job:
        for flag in ("snapshot", "var", "var_file", "preemption"):
            if getattr(arguments, flag) is not None:
                raise InputError(f"--{flag.replace('_', '-')} goes with --job")
        return None
    if not (target.nomad or target.faults or target.factory):
        raise InputError("--job: on which release? Give --nomad VERSION|PATH")
    if arguments.engine not in (None, "random"):
        raise InputError(f"--job: only the random engine takes job files, not {arguments.engine}")
    inputs = Inputs(arguments, output)
    version = target.nomad.version if target.nomad else LAST_KNOWN
    capture = inputs.cluster() if arguments.snapshot else None
    read = {path: inputs.job(Path(path), version).as_placed(capture) for path in arguments.job}
    jobs = tuple(adapted(it.job.spec, version, path) for path, it in read.items())
    for path, job in zip(read, jobs, strict=True):
        if sum(it.id == job.id for it in jobs) > 1:
            raise InputError(f"{path}: another of the files has the job {job.id} too")
        try:
            require(version, job)
        except Unsupported as error:
            raise InputError(f"{path}: {error}".replace("the scenario", "the job")) from None
    cluster = capture.cluster if capture else Cluster()
    clusters = picked_for(jobs, cluster.nodes.values()) if capture else made_for(jobs)
    for node in clusters[0]:
        if problem := event_problem(ev.AddNode(node)):
            raise InputError(f"node {node.name} cannot be simulated: {problem}")
    if volumes := csi_volumes_for(jobs):
        plugins = (CsiPlugin(),)
        clusters = tuple(tuple(replace(it, csi_plugins=plugins) for it in own) for own in clusters)
    kinds = cluster.preemption if arguments.preemption is None else arguments.preemption
    settings: tuple[ev.Event, ...] = (
        *[ev.SetPreemption(tuple(sorted(kinds)))] * (kinds != Cluster.preemption),
        *{ev.Configure(cluster.algorithm, cluster.oversubscription)} - {ev.Configure()},
        *map(ev.RegisterVolume, volumes),
    )
    caveats = list(capture.caveats) if capture else []
    caveats += [cut for it in read.values() for cut in cuts(it.job)]
    caveats += ["CSI volumes are made up, so that every node can attach them"] * bool(volumes)
    tell_gaps(output, {it.job.id: it.not_modelled for it in read.values()}, caveats)
    return UserJobs(jobs, clusters, settings)
