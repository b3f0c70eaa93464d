"""Reproduce a fault of Nomad's scheduler:  python3 reproduce.py PATH_TO_NOMAD

Starts a server-only agent on loopback, plays steps.json on it with virtual nodes, and exits 1 if
the symptom recorded there shows, 0 if not, 2 on an error. It needs only Python's own library.
"""

import ctypes
import http.client
import json
import os
import socket
import struct
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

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
        with self.log.open("wb") as log:
            self.process = subprocess.Popen(
                [nomad, "agent", "-config", f"{folder}/server.json"],
                stdout=log,
                stderr=log,
                env={"PATH": os.defpath, "CHECKPOINT_DISABLE": "1"},
                # On Linux, the kernel ends the server if this script is killed.
                preexec_fn=lambda: sys.platform == "linux" and ctypes.CDLL(None).prctl(1, 9),
            )

    def await_leader(self) -> None:
        for _ in range(600):
            if b"cluster leadership acquired" in self.log.read_bytes():
                time.sleep(0.5)  # for its keyring
                return
            if self.process.poll() is not None:
                break
            time.sleep(0.1)
        raise OSError(f"Nomad did not start: {self.log.read_bytes()[-500:]!r}")

    def http(self, method: str, path: str, body: Any = None) -> Any:
        connection = http.client.HTTPConnection(HOST, self.ports["http"], timeout=30)
        connection.request(method, f"/v1/{path}", json.dumps(body) if body else None)
        response = connection.getresponse()
        if response.status != 200:
            raise OSError(f"{method} {path}: {response.read()!r}")
        return json.loads(response.read() or "null")

    def rpc(self, method: str, token: str, arguments: Any) -> None:
        with socket.create_connection((HOST, self.ports["rpc"]), 30) as connection:
            body = {"Region": "global", "AuthToken": token, **arguments}
            connection.sendall(b"\x01" + pack({"ServiceMethod": method, "Seq": 1}) + pack(body))
            if b"\xa5Error\xa0" not in (reply := connection.recv(65536)):
                raise OSError(f"{method}: {reply[:300]!r}")

    def allocs(self) -> list[Any]:
        return [self.http("GET", f"allocation/{a['ID']}") for a in self.http("GET", "allocations")]

    def play(self, step: Any) -> None:
        if "http" in step:
            job = json.loads((HERE / step["job"]).read_text()) if "job" in step else None
            self.http(step["http"][0], step["http"][1], job or step.get("body"))
        elif "rpc" in step:
            self.rpc(*step["rpc"])
        elif "report" in step:
            self.report(**step["report"])
        time.sleep(step.get("sleep", 0))
        last = None
        for _ in range(100):  # rest: the evaluations have stopped changing
            time.sleep(0.3)
            if last == (last := self.http("GET", "evaluations")):
                break

    def report(self, names: list[str], status: str, ago_s: int, live: bool, token: str) -> None:
        ended = struct.pack(">BqIh", 1, int(time.time()) - ago_s + 62135596800, 0, -1)
        state = {"State": "dead", "Failed": status == "failed", "FinishedAt": ended}
        states = {"State": "running"} if status == "running" else state
        updates = [
            {"ID": a["ID"], "NodeID": a["NodeID"], "ClientStatus": status}
            | {"TaskStates": dict.fromkeys(a["AllocatedResources"]["Tasks"], states)}
            for a in self.allocs()
            if holds(a)
            and (a["DesiredStatus"] == "run") == live
            and (not names or {a["Name"], f"{a['Name']}@{a['NodeName']}"} & set(names))
            and self.http("GET", f"node/{a['NodeID']}")["Status"] == "ready"
        ]
        if updates:
            self.rpc("Node.UpdateAlloc", token, {"Alloc": updates})

    def facts(self, before: list[Any]) -> dict[str, Any]:
        allocs, evaluations = self.allocs(), self.http("GET", "evaluations")
        live = [a for a in allocs if holds(a) and a["DesiredStatus"] == "run"]
        nodes = [self.http("GET", f"node/{it['ID']}") for it in self.http("GET", "nodes")]
        held = {a["ID"]: holdings(a) for a in before}
        tracked = [(a["Name"], (a.get("RescheduleTracker") or {}).get("Events")) for a in live]
        return {
            "allocations": sorted(f"{a['Name']} {a['DesiredStatus']}" for a in allocs),
            "placement": sorted(f"{a['Name']}@{a['NodeName']}" for a in live),
            "moved": any(held.get(a["ID"], holdings(a)) != holdings(a) for a in live),
            "delays": sorted(f"{n} {e['Delay'] // 10**9}" for n, es in tracked for e in es or ()),
            "blocked": sorted({e["JobID"] for e in evaluations if e["Status"] == "blocked"}),
            "out of plan attempts": any(e["Status"] == "failed" for e in evaluations),
            "ports on a node's record": any(
                network.get("ReservedPorts") or network.get("DynamicPorts")
                for node in nodes
                for network in node["NodeResources"]["Networks"]
            ),
        }


def holds(alloc: Any) -> bool:
    return alloc["ClientStatus"] in ("pending", "running")


def holdings(alloc: Any) -> Any:
    given = alloc["AllocatedResources"]
    cores = {name: task["Cpu"].get("ReservedCores") for name, task in given["Tasks"].items()}
    return cores, given["Shared"]["Ports"]


def observe(nomad: str, steps: list[Any]) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        server, facts = Server(nomad, folder), {}
        try:
            server.await_leader()
            for number, step in enumerate(steps, 1):
                sys.stdout.write(f"  {number}. {step['says']}\n")
                before = server.allocs()
                server.play(step)
            facts = server.facts(before)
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
        facts = observe(nomad, plan["steps"])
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
