"""`explain` beside a real `job plan`, on a folder of job files. Each is tried on three clusters:
bare nodes, nodes with all the usual integrations, and nodes that are made to suit it."""

import argparse
import json
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from allocheck.errors import InputError
from allocheck.files import read_text
from allocheck.fuzz.user_jobs.clusters import made_for
from allocheck.nomad.binaries import Binary, find_binary
from allocheck.nomad.inputs.api import Api
from allocheck.nomad.inputs.live import read_cluster
from allocheck.nomad.inputs.offline import job_as_json
from allocheck.nomad.target import NomadTarget
from allocheck.nomad.wire import Http, Json, Refused, segment
from allocheck.operators.explain import explain
from allocheck.operators.job_file import MAX_BYTES, JobReader
from allocheck.operators.trials import expecting
from allocheck.spec.model import JobSpec, NodeSpec, replace
from allocheck.spec.model import events as ev

_LINUX = {"kernel.name": "linux", "cpu.arch": "amd64", "os.name": "ubuntu"}
_INTEGRATIONS = {
    "consul.version": "1.20.0",
    "consul.grpc": "8502",
    "vault.version": "1.18.0",
    "nomad.service_discovery": "true",
    "os.signals": "SIGHUP,SIGINT,SIGQUIT,SIGTERM,SIGUSR1,SIGUSR2,SIGKILL",
    **{
        f"plugins.cni.version.{it}": "v1.6.0"
        for it in ("bridge", "firewall", "host-local", "loopback", "portmap")
    },
}


def clusters_for(job: JobSpec) -> Iterator[tuple[NodeSpec, ...]]:
    bare = NodeSpec(
        "",
        job.datacenters[0].replace("*", "dc1"),
        pool="default" if job.pool == "all" else job.pool,
        memory_mb=4096,
        disk_mb=50_000,
        drivers=("docker", "exec"),
        attributes=_LINUX,
    )
    drivers = (*bare.drivers, "java", "podman", "raw_exec")
    full = replace(bare, memory_mb=16384, drivers=drivers, attributes=_LINUX | _INTEGRATIONS)
    for model in (bare, full):
        yield tuple(replace(model, name=f"n{number}") for number in range(2))
    with suppress(InputError):  # no node can meet its constraints
        yield made_for([job])[1]


def plan_of(target: NomadTarget, document: Json) -> Json:
    job = document["Job"]
    with closing(Http(target.ports[0])) as http:
        http.call("POST", "namespace", {"Name": job.get("Namespace") or "default"})
        return http.call("POST", f"job/{segment(job['ID'])}/plan", document)


def compare(binary: Binary, target: NomadTarget, path: Path) -> Iterator[str]:
    try:
        document = json.loads(job_as_json(binary, path, read_text(path, MAX_BYTES), (), {}))
    except InputError:
        return
    try:
        own = JobReader(lambda: binary, binary.version).read(path)
    except InputError as error:
        with suppress(Refused):
            plan_of(target, document)
            yield f"DIFFERS: a server takes it, but {error}"
            return
        yield "agrees that it is invalid"
        return
    for nodes in clusters_for(own.job.spec):
        target.reset()
        for node in nodes:
            target.apply(ev.AddNode(node))
        with closing(Api(target.address, {})) as api:
            capture = read_cluster(api)
        placed = own.as_placed(capture)
        said = explain(expecting(capture, placed), placed.job.spec, runs=9, seed=0)
        try:
            plan = plan_of(target, document)
        except Refused as error:
            if "not enabled but used in the job" in str(error):
                yield "no plan, since our servers have no Vault"
            else:
                yield "cannot tell, and a server refuses it" if said.doubts else f"DIFFERS: {error}"
            return
        if said.doubts:
            yield f"cannot tell: {said.doubts}"
        elif said.placeable == (not plan["FailedTGAllocs"]):
            yield "agrees that it is placed" if said.placeable else "agrees that it is refused"
        else:
            yield f"DIFFERS: {plan['FailedTGAllocs']}, on {nodes[0]}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--nomad", default="1.11.3")
    options = parser.parse_args()
    binary, files, pairs = find_binary(options.nomad), Counter[str](), Counter[str]()
    with closing(NomadTarget(binary)) as target:
        target.reset()
        for path in sorted(options.folder.iterdir()):
            verdicts = list(compare(binary, target, path))
            kinds = [it.partition(":")[0] for it in verdicts]
            pairs.update(kinds)
            other = [it for it in verdicts if not it.startswith("agrees")]
            for verdict in dict.fromkeys(other):
                print(f"{path.name}: {verdict}", flush=True)
            worst = min(other, default="agrees").partition(":")[0]
            files[worst if verdicts else "Nomad cannot read it as it stands"] += 1
    for noun, counts in (("files", files), ("pairs of file and cluster", pairs)):
        print(f"Of {counts.total()} {noun}:")
        print("\n".join(f"{count:5}  {kind}" for kind, count in sorted(counts.items())))
    return "DIFFERS" in files


if __name__ == "__main__":
    sys.exit(main())
