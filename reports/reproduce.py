"""Reproduce a fault of Nomad's scheduler:  python3 reproduce.py PATH_TO_NOMAD

Starts a server-only agent on loopback, plays steps.json on it with virtual nodes, and exits 1 if
the symptom recorded there shows, 0 if not, 2 on an error. It needs only Python's own library.
"""

import copy
import ctypes
import http.client
import json
import os
import re
import socket
import struct
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

HERE, HOST = Path(__file__).parent, "127.0.0.1"


def pack(value: Any) -> bytes:
    """Just enough msgpack."""
    if value is None or isinstance(value, bool):
        return {None: b"\xc0", False: b"\xc2", True: b"\xc3"}[value]
    if isinstance(value, int):
        return struct.pack(">Bq", 0xD3, value)
    if isinstance(value, (str, bytes)):
        data = value.encode() if isinstance(value, str) else value
        return struct.pack(">BI", 0xDB, len(data)) + data
    if isinstance(value, list):
        return struct.pack(">BI", 0xDD, len(value)) + b"".join(map(pack, value))
    items = b"".join(pack(key) + pack(item) for key, item in value.items())
    return struct.pack(">BI", 0xDF, len(value)) + items


def request(method: str, token: str, arguments: Any) -> bytes:
    body = {"Region": "global", "AuthToken": token, **arguments}
    return b"\x01" + pack({"ServiceMethod": method, "Seq": 1}) + pack(body)


def frame(flags: int, stream: int, data: bytes) -> bytes:
    """Just enough yamux."""
    return struct.pack(">BBHII", 0, 0, flags, stream, len(data)) + data


def segment(name: str) -> str:
    return quote(name, safe="").replace(".", "%2E")


class Server:
    def __init__(self, nomad: str, folder: str) -> None:
        listeners = [socket.create_server((HOST, 0)) for _ in range(3)]
        self.ports = {name: listeners.pop().getsockname()[1] for name in ("http", "rpc", "serf")}
        # Never -dev and never a client, which probe cloud metadata; and no way to reach Consul.
        consul = dict.fromkeys(("auto_advertise", "server_auto_join", "client_auto_join"), False)
        server = {"bootstrap_expect": 1, "heartbeat_grace": "24h", "num_schedulers": 1}
        config = {
            "data_dir": f"{folder}/data",
            "bind_addr": HOST,
            "advertise": dict.fromkeys(self.ports, HOST),
            "ports": self.ports,
            "disable_update_check": True,
            "server": {"enabled": True, **server},
            "consul": {"address": f"unix://{folder}/no-consul", **consul},
        }
        Path(folder, "server.json").write_text(json.dumps(config))
        self.log = Path(folder, "server.log")
        self.command = [nomad, "agent", "-config", f"{folder}/server.json"]
        self.aliases: dict[str, str] = {}  # generated IDs, by the names that the steps use
        self.writes: list[Any] = []  # those of this step that enforce an index
        self.taken = 0  # how many of the last such writes succeeded
        self.start()

    def start(self) -> None:
        with self.log.open("wb") as log:
            self.process = subprocess.Popen(
                self.command,
                stdout=log,
                stderr=log,
                env={"PATH": os.defpath, "CHECKPOINT_DISABLE": "1"},
                # On Linux, the kernel ends the server if this script is killed.
                preexec_fn=lambda: sys.platform == "linux" and ctypes.CDLL(None).prctl(1, 9),
            )

    def await_leader(self) -> None:
        for _ in range(600):
            if b"cluster leadership acquired" in self.log.read_bytes() and self.can_sign():
                return
            if self.process.poll() is not None:
                break
            time.sleep(0.1)
        raise OSError(f"Nomad did not start: {self.log.read_bytes()[-500:]!r}")

    def can_sign(self) -> bool:
        """From 1.4, allocations are signed, with a key that is made after the election."""
        try:
            old = self.http("GET", "agent/members")["Members"][0]["Tags"]["build"][:4] == "1.3."
            return old or bool(self.http("GET", "operator/keyring/keys"))
        except OSError:
            return False

    def http(self, method: str, path: str, body: Any = None) -> Any:
        connection = http.client.HTTPConnection(HOST, self.ports["http"], timeout=30)
        text = json.dumps(body) if body else ""
        for name, generated in self.aliases.items():
            path = re.sub(rf"{re.escape(segment(name))}(?=[/?])", segment(generated), path)
            text = text.replace(json.dumps(name), json.dumps(generated))
        connection.request(method, f"/v1/{path}", text or None)
        response = connection.getresponse()
        if response.status != 200:
            raise OSError(f"{method} {path}: {response.read()!r}")
        text = response.read().decode()
        for name, generated in self.aliases.items():
            text = text.replace(generated, name)
        return json.loads(text or "null")

    def rpc(self, method: str, token: str, arguments: Any) -> None:
        with socket.create_connection((HOST, self.ports["rpc"]), 30) as connection:
            for volume in arguments.get("Node", {}).get("HostVolumes", {}).values():
                volume["ID"] = self.aliases.get(volume["ID"], volume["ID"])
            connection.sendall(request(method, token, arguments))
            if b"\xa5Error\xa0" not in (reply := connection.recv(65536)):
                raise OSError(f"{method}: {reply[:300]!r}")

    def every(self, what: str) -> list[Any]:
        found: list[Any] = self.http("GET", f"{what}?namespace=*")
        return sorted(found, key=lambda it: (it["CreateIndex"], it.get("Name", "")))

    def allocs(self) -> list[Any]:
        paths = (
            f"allocation/{a['ID']}?namespace={a['Namespace']}" for a in self.every("allocations")
        )
        return [self.http("GET", path) for path in paths]

    def look_up(self, kind: str, name: str) -> list[str]:
        """The ID of a job's latest deployment, or of the oldest live allocation of a name."""
        if kind == "deployment":
            return [d["ID"] for d in self.every("deployments") if job_of(d) == name][-1:] or [""]
        return [a["ID"] for a in self.allocs() if is_live(a) and name in aliases(a)][:1]

    def act(self, action: Any) -> None:
        job = json.loads((HERE / action["job"]).read_text()) if "job" in action else None
        call = [*action.get("http", ()), job or action.get("body")]
        if "enforce" not in action:
            self.send_writes()
        if "look up" in action:
            for found in self.look_up(*action["look up"]):
                self.http(*json.loads(json.dumps(call).replace("THE-ID", found)))
        elif "enforce" in action:
            name, is_present = action["enforce"]
            if is_present:
                indexes = {job_of(it): it["JobModifyIndex"] for it in self.every("jobs")}
                call[2]["JobModifyIndex"] = indexes.get(name, 1)
            self.writes.append(call)
        elif "volume" in action:
            self.register_volume(call, *action["volume"])
        elif "claim" in action:
            self.claim(*action["claim"])
        elif "child" in action:
            due = time.strftime("%S %M %H %d %m * %Y", time.gmtime(time.time() + 2))
            self.http(*json.loads(json.dumps(call).replace("THE-TIME", due)))
            time.sleep(3)
            for new in (it["ID"] for it in self.every("jobs") if re.search(r"-\d{10}", it["ID"])):
                self.aliases[action["child"].rpartition("::")[2]] = new
        elif "restart" in action:
            self.process.kill()
            self.process.wait()
            self.start()
            self.await_leader()
        elif "http" in action:
            self.http(*call)
        elif "rpc" in action:
            self.rpc(*action["rpc"])
        elif "report" in action:
            self.report(**action["report"])
        elif "reconnect" in action:
            node, token = action["reconnect"]
            held = [a for a in self.allocs() if a["NodeName"] == node and holds(a)]
            updates = [told(a, a["ClientStatus"].replace("unknown", "running")) for a in held]
            if updates:
                self.rpc("Node.UpdateAlloc", token, {"Alloc": updates})
        elif "schedulers" in action:
            settings = self.http("GET", "agent/schedulers/config")
            wanted = min(4, len(os.sched_getaffinity(0)) if sys.platform == "linux" else 2)
            self.http("PUT", "agent/schedulers/config", {**settings, "num_schedulers": wanted})
        time.sleep(action.get("sleep", 0))

    def send_writes(self) -> None:
        """All at once, so that they race. A refusal is no error."""
        writes, self.writes = self.writes, []
        if writes:
            with ThreadPoolExecutor(len(writes)) as threads:
                sent = [threads.submit(self.http, *it) for it in writes]
            self.taken = sum(it.exception() is None for it in sent)

    def register_volume(self, call: Any, alias: str, greeting: Any) -> None:
        """The server asks the node, over a connection that the node has opened."""
        with socket.create_connection((HOST, self.ports["rpc"]), 30) as connection:
            connection.sendall(b"\x06" + frame(1, 1, request(*greeting)))
            time.sleep(0.3)
            with ThreadPoolExecutor(1) as thread:
                answer = thread.submit(self.http, *call)
                time.sleep(0.3)
                connection.sendall(frame(2, 2, pack({"Seq": 1}) + pack({})))
                self.aliases[alias] = answer.result()["Volume"]["ID"]

    def claim(self, address: str, live: bool, token: str, arguments: Any) -> None:
        """Of a CSI volume, or its release. A refusal is no error."""
        for a in self.allocs():
            if holds(a) and is_live(a) == live and address in aliases(a):
                with suppress(OSError):
                    self.rpc("CSIVolume.Claim", token, {**arguments, "AllocationID": a["ID"]})

    def comes_to_rest(self) -> bool:
        """Whether the evaluations stop changing."""
        last = None
        for look in range(30):
            time.sleep(0.3)
            same = last == (last := self.every("evaluations"))
            busy = any(e["Status"] == "pending" and not e.get("WaitUntil") for e in last)
            if same and (not busy or look > 10):  # one that panics stays pending
                return True
        return False

    def report(self, names: list[str], live: bool, tokens: dict[str, str], **terms: Any) -> None:
        allocs = [
            a
            for a in self.allocs()
            if holds(a)
            and is_live(a) == live
            and (not names or aliases(a) & set(names))
            and (terms["healthy"] is None or health_of(a) is None)
            and self.http("GET", f"node/{a['NodeID']}")["Status"] == "ready"
        ]

        def send(node: str) -> None:
            updates = [told(a, **terms) for a in allocs if a["NodeName"] == node]
            self.rpc("Node.UpdateAlloc", tokens[node], {"Alloc": updates})

        with ThreadPoolExecutor(50) as nodes:  # each makes its own call, all at once
            list(nodes.map(send, {a["NodeName"] for a in allocs}))

    def facts(self, before: list[Any], since: int) -> dict[str, Any]:
        """`before` and `since` are the allocations and the index before the last step."""
        allocs, evaluations, jobs = self.allocs(), self.every("evaluations"), self.every("jobs")
        deployments, live = self.every("deployments"), [a for a in allocs if is_live(a)]
        nodes = [self.http("GET", f"node/{it['ID']}") for it in self.http("GET", "nodes")]
        held = {a["ID"]: holdings(a) for a in before}
        tracked = [(name_of(a), (a.get("RescheduleTracker") or {}).get("Events")) for a in live]
        latest = {job_of(e): e for e in sorted(evaluations, key=lambda e: e["ModifyIndex"])}
        groups = [group for job in jobs for group in job["JobSummary"]["Summary"].values()]
        return {
            "allocations": sorted(f"{name_of(a)} {a['DesiredStatus']}" for a in allocs),
            "placement": sorted(f"{name_of(a)}@{a['NodeName']}" for a in live),
            "reports": sorted(f"{name_of(a)} {a['ClientStatus']} {health_of(a)}" for a in allocs),
            "moved": any(held.get(a["ID"], holdings(a)) != holdings(a) for a in live),
            "grants": sorted(map(grant_of, live)),
            "delays": sorted(f"{n} {e['Delay'] // 10**9}" for n, es in tracked for e in es or ()),
            "blocked": sorted({job_of(e) for e in evaluations if e["Status"] == "blocked"}),
            "statuses": sorted(f"{job_of(job)} {job['Status']}" for job in jobs),
            "summaries": sorted(
                n for it in groups for key, n in it.items() if n and key != "Queued"
            ),
            "children": sorted(
                f"{key.lower()} {n}"
                for job in jobs
                for key, n in (job["JobSummary"]["Children"] or {}).items()
                if n
            ),
            "both writes taken": self.taken > 1,
            "refusals": sorted(
                f"{job}.{group} {'names' if why['DimensionExhausted'] else 'names no'} resource"
                for job, e in latest.items()
                for group, why in (e.get("FailedTGAllocs") or {}).items()
                if e["ModifyIndex"] > since
            ),
            "deployments": sorted(f"{job_of(d)} {d['Status']}" for d in deployments),
            "dangling": bool(
                {e.get("DeploymentID") for e in evaluations}
                - {None, "", *(d["ID"] for d in deployments)}
            ),
            "draining": sorted(node["Name"] for node in nodes if node["DrainStrategy"]),
            "out of plan attempts": any(e["Status"] == "failed" for e in evaluations),
            "ports on a node's record": any(
                network.get("ReservedPorts") or network.get("DynamicPorts")
                for node in nodes
                for network in node["NodeResources"]["Networks"]
            ),
        }


def job_of(record: Any) -> str:
    job: str = record.get("JobID", record["ID"])
    return job if record["Namespace"] == "default" else f"{record['Namespace']}::{job}"


def name_of(alloc: Any) -> str:
    return f"{job_of(alloc)}.{alloc['TaskGroup']}[{alloc['Name'].rpartition('[')[2]}"


def aliases(alloc: Any) -> set[str]:
    name, canary = name_of(alloc), (alloc.get("DeploymentStatus") or {}).get("Canary")
    return {name, f"{name}@{alloc['NodeName']}", f"{name}:{'canary' if canary else 'regular'}"}


def told(alloc: Any, status: str, ago_s: int = 0, healthy: Any = None) -> Any:
    """What its client would send."""

    def stamp(seconds: float) -> bytes:
        return struct.pack(">BqIh", 1, int(seconds) + 62135596800, int(seconds % 1 * 1e9), -1)

    ended = time.time() - ago_s
    state: Any = {"State": status}
    if status != "pending":
        state["StartedAt"] = stamp(min(ended, alloc["CreateTime"] / 1e9))
    if status in ("complete", "failed"):
        state |= {"State": "dead", "Failed": status == "failed", "FinishedAt": stamp(ended)}
    if status == "failed" and alloc.get("DeploymentID") and health_of(alloc) is None:
        healthy = False
    verdict = None if healthy is None else {"Healthy": healthy, "Timestamp": stamp(time.time())}
    states = dict.fromkeys(alloc["AllocatedResources"]["Tasks"], state)
    update = {"ClientStatus": status, "TaskStates": states, "DeploymentStatus": verdict}
    return {"ID": alloc["ID"], "NodeID": alloc["NodeID"], **update}


def health_of(alloc: Any) -> Any:
    return (alloc.get("DeploymentStatus") or {}).get("Healthy")


def is_live(alloc: Any) -> bool:
    return holds(alloc) and bool(alloc["DesiredStatus"] == "run")


def grant_of(alloc: Any) -> str:
    tasks = alloc["AllocatedResources"]["Tasks"].values()
    cores = sorted(core for task in tasks for core in task["Cpu"].get("ReservedCores") or ())
    devices = sorted(
        it for t in tasks for each in t.get("Devices") or () for it in each["DeviceIDs"]
    )
    return f"{sum(task['Cpu']['CpuShares'] for task in tasks)} MHz {cores} {devices}"


def holds(alloc: Any) -> bool:
    return alloc["ClientStatus"] in ("pending", "running", "unknown")


def holdings(alloc: Any) -> Any:
    given = alloc["AllocatedResources"]
    cores = {
        name: (it["Cpu"].get("ReservedCores"), it.get("Devices"))
        for name, it in given["Tasks"].items()
    }
    return cores, given["Shared"]["Ports"]


def observe(nomad: str, steps: list[Any]) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        server, facts = Server(nomad, folder), {}
        try:
            server.await_leader()
            for number, step in enumerate(steps, 1):
                sys.stdout.write(f"  {number}. {step['says']}\n")
                before = server.allocs()
                since = max((e["ModifyIndex"] for e in server.every("evaluations")), default=0)
                for action in step["actions"]:
                    server.act(action)
                server.send_writes()
                if not server.comes_to_rest():
                    return {"restless": True}
            facts = server.facts(before, since)
        except (OSError, http.client.HTTPException):
            if b"panic" not in server.log.read_bytes():
                raise
        finally:
            server.process.kill()
            server.process.wait()
        return facts | {"panicked": b"panic" in server.log.read_bytes()}


def main(nomad: str) -> int:
    plan = json.loads((HERE / "steps.json").read_text())
    for run in range(1, plan["runs"] + 1):  # Nomad chooses at random
        sys.stdout.write(f"Run {run} of at most {plan['runs']}\n")
        facts = observe(nomad, copy.deepcopy(plan["steps"]))
        if all(facts.get(name) == value for name, value in plan["symptom"].items()):
            sys.stdout.write(f"The fault shows. {plan['says']}\n")
            return 1
    sys.stdout.write("The fault does not show.\n")
    return 0


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1]))
    except (IndexError, OSError, http.client.HTTPException) as error:
        sys.stderr.write(f"{__doc__}\n" if isinstance(error, IndexError) else f"error: {error}\n")
        sys.exit(2)
