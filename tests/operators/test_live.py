"""Reading a live cluster: real servers that the tests start, and a stand-in that misbehaves."""

import json
import subprocess
import threading
import time
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import product
from urllib.parse import parse_qs, urlsplit

import pytest
import urllib3

from allocheck.checks.judge import Judge
from allocheck.errors import TargetError
from allocheck.nomad import server
from allocheck.nomad.binaries import scrubbed_environment
from allocheck.nomad.inputs import paging
from allocheck.nomad.inputs.api import Api
from allocheck.nomad.inputs.live import read_cluster
from allocheck.nomad.records.nodes import node_payload
from allocheck.nomad.target import NomadTarget
from allocheck.nomad.wire import Http, Rpc, decode_answer
from allocheck.operators.snapshot_file import read_snapshot
from allocheck.spec.model import HostVolume, NodeSpec, Update
from allocheck.triage.catalogue import known_faults
from allocheck.triage.scenario_file import read_scenario
from tests.builders import job, node
from tests.conftest import nightly_only

MARKER = "5ec2e7ed"
SECRET_UUID = f"{MARKER}-0000-4000-8000-00000000000"
READER_RULES = """
namespace "*" { capabilities = ["list-jobs", "read-job"] }
node { policy = "read" }
operator { policy = "read" }
"""


@pytest.mark.nomad
def test_an_audit_sees_what_the_first_three_faults_leave(nomad, cli):
    with closing(Judge(target := NomadTarget(nomad("1.9.7")))) as judge:
        for name in ("port-inflation", "core-reassignment", "distinct-property-reschedule"):
            events = read_scenario(known_faults()[name].scenario)
            assert any(judge.play(events).violations for _ in range(10))
            done = cli("audit", "--address", target.address, "--json")
            assert done.status == 1
            assert any(name in it["resembles"] for it in done.json["findings"])


class Guarded:
    """A server with ACLs and mutual TLS, one node, and a job that is full of secrets."""

    def __init__(self, running, folder):
        self.address = f"https://127.0.0.1:{running.http_port}"
        self.files = {
            "NOMAD_CACERT": folder / "nomad-agent-ca.pem",
            "NOMAD_CLIENT_CERT": folder / "global-cli-nomad.pem",
            "NOMAD_CLIENT_KEY": folder / "global-cli-nomad-key.pem",
        }
        options = dict(zip(("ca_certs", "cert_file", "key_file"), self.files.values(), strict=True))
        self._pool, self.token = urllib3.PoolManager(**options), ""
        self.until("POST", "acl/bootstrap", {"BootstrapSecret": f"{SECRET_UUID}1"})
        self.token = f"{SECRET_UUID}1"
        self.until("GET", "operator/keyring/keys")
        record = node_payload(NodeSpec("n1"), "0" * 8 + SECRET_UUID[8:] + "2", f"{SECRET_UUID}3")
        with closing(Rpc(running.rpc_port)) as rpc:
            rpc.call("Node.Register", "", {"Node": record})
        secret = {"key": MARKER}
        task = {
            "Name": "main", "Driver": "exec", "Config": secret, "Env": secret, "Meta": secret,
            "Templates": [{"EmbeddedTmpl": MARKER, "DestPath": "local/a"}],
            "Artifacts": [{"GetterSource": f"https://{MARKER}.example/a"}],
        }  # fmt: skip
        group = {"Name": "app", "Meta": secret, "Tasks": [task]}
        self.job = {"Job": {"ID": "web", "Meta": secret, "TaskGroups": [group]}}
        self.until("POST", "jobs", self.job)
        self.until("GET", "allocations")
        self.until("POST", "namespace", {"Name": "hidden"}, empty=True)

    def until(self, method, path, body=None, empty=False):
        for _ in range(600):
            headers = {"X-Nomad-Token": self.token}
            answer = self._pool.request(
                method, f"{self.address}/v1/{path}", json=body, headers=headers
            )
            if answer.status == 200 and (empty or answer.data.strip() not in (b"[]", b"null")):
                return answer.data
            time.sleep(0.05)
        pytest.fail(f"{path}: {answer.data}")

    def token_with(self, name, rules):
        self.until("POST", f"acl/policy/{name}", {"Name": name, "Rules": rules}, empty=True)
        made = self.until("POST", "acl/token", {"Type": "client", "Policies": [name]})
        return json.loads(made)["SecretID"]


@pytest.fixture
def guarded(nomad, tmp_path_factory, monkeypatch):
    binary, folder = nomad("1.11.3"), tmp_path_factory.mktemp("tls")
    for words in ("ca create", "cert create -server", "cert create -cli"):
        command = [binary.path, "tls", *words.split()]
        subprocess.run(
            command, cwd=folder, env=scrubbed_environment(), check=True, capture_output=True
        )
    tls = {
        "http": True,
        "verify_https_client": True,
        "ca_file": str(folder / "nomad-agent-ca.pem"),
        "cert_file": str(folder / "global-server-nomad.pem"),
        "key_file": str(folder / "global-server-nomad-key.pem"),
    }
    usual = server.server_config
    monkeypatch.setattr(
        server, "server_config", lambda *it: usual(*it) | {"tls": tls, "acl": {"enabled": True}}
    )
    running = server.start_server(binary)
    try:
        cluster = Guarded(running, folder)
        for name, value in {**cluster.files, "NOMAD_ADDR": cluster.address}.items():
            monkeypatch.setenv(name, str(value))
        yield cluster
    finally:
        running.stop()


@pytest.mark.nomad
def test_no_secret_reaches_any_output_or_file(
    guarded, cli, nomad, tmp_path, tmp_path_factory, monkeypatch
):
    monkeypatch.setenv("NOMAD_TOKEN", guarded.token)
    given = tmp_path_factory.mktemp("given")
    (file := given / "web.json").write_text(json.dumps(guarded.job))
    (archive := given / "backup.snap").write_bytes(guarded.until("GET", "operator/snapshot"))
    command = [nomad("1.11.3").path, "operator", "snapshot", "state", archive]
    (state := given / "state.json").write_bytes(
        subprocess.check_output(command, env=scrubbed_environment())
    )
    assert MARKER in state.read_text()
    release = "--nomad", "1.11.3"
    outcomes = [
        cli("audit", "--json"),
        cli("explain", file, "--json"),
        cli("what-if", "--lose", "n1", "--json"),
        cli("capture", "live.json"),
        cli("capture", "archive.json", "--snapshot", archive, *release),
        cli("capture", "state.json", "--snapshot", state, *release),
        cli("fuzz", "--job", file, "--snapshot", state, "--fault", "no-timer", "--steps", 50),
    ]
    assert [it.status for it in outcomes] == [0, 0, 0, 0, 0, 0, 1]
    assert outcomes[1].json["groups"][0]["placed"] == []  # it is the job that is running
    assert outcomes[2].json["cases"][0]["outcomes"][0]["unplaced"] == {"web.app": 1}
    live, *others = (
        json.loads((tmp_path / f"{it}.json").read_text()) for it in ("live", "archive", "state")
    )
    for part in ("nodes", "jobs", "allocs"):
        assert all(it["cluster"][part] == live["cluster"][part] for it in others)
    written = [path.read_text() for path in tmp_path.rglob("*") if path.is_file()]
    assert not any(MARKER in text for text in (*written, *(it.out + it.err for it in outcomes)))


@pytest.mark.nomad
def test_a_token_that_sees_part_of_the_cluster_gets_no_verdict(guarded, cli, monkeypatch):
    hidden = 'namespace "hidden" { %s }'
    cases = {
        "": READER_RULES,
        'node { policy = "read" }': READER_RULES.replace("node {", "agent {"),
        'operator { policy = "read" }': READER_RULES.replace("operator {", "agent {"),
        'in namespace "*"': READER_RULES.replace('"*"', '"default"'),
        'read-job in namespace "hidden"': READER_RULES + hidden % 'capabilities = ["list-jobs"]',
        'hides namespace "hidden"': READER_RULES + hidden % 'policy = "deny"',
    }  # fmt: skip
    for number, (lacking, rules) in enumerate(cases.items()):
        monkeypatch.setenv("NOMAD_TOKEN", guarded.token_with(f"policy-{number}", rules))
        done = cli("audit")
        assert (done.status, lacking in done.err) == (2 if lacking else 0, True), done.err
    monkeypatch.setenv("NOMAD_TOKEN", f"{SECRET_UUID}9")
    done = cli("audit")
    assert done.status == 2 and "NOMAD_TOKEN is unknown" in done.err and MARKER not in done.err
    monkeypatch.delenv("NOMAD_CACERT")
    assert "NOMAD_CACERT" in cli("audit").err


@pytest.fixture
def stand_in():
    """Answers from a table of functions, and only to GET."""
    answers = {}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            url = urlsplit(self.path)
            query = {key: values[0] for key, values in parse_qs(url.query).items()}
            status, body, headers = answers.get(url.path[4:], lambda _: (200, None, {}))(query)
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as listening:
        threading.Thread(target=listening.serve_forever, args=(0.01,)).start()
        with closing(Api(f"http://127.0.0.1:{listening.server_port}", {})) as api:
            yield answers, api
        listening.shutdown()


def job_record(name, index):
    task = {"Name": "main", "Driver": "exec", "Resources": {"CPU": 100, "MemoryMB": 100}}
    return {
        "ID": name, "Namespace": "default", "Priority": 50, "JobModifyIndex": index,
        "TaskGroups": [{"Name": "app", "Count": 1, "Tasks": [task]}],
    }  # fmt: skip


def test_pages_are_followed_errors_retried_and_what_moves_is_read_again(stand_in):
    answers, api = stand_in
    statuses, late, restless = [200, 503], [1, 2], iter(range(1, 1000))

    def jobs(query):
        if query.get("next_token"):
            return 200, [job_record("late", 2), job_record("restless", next(restless))], {}
        return 200, [job_record("calm", 1)], {"X-Nomad-NextToken": "more"}

    answers["jobs"] = jobs
    answers["job/calm"] = lambda _: (statuses.pop(), job_record("calm", 1), {})
    answers["job/late"] = lambda _: (200, job_record("late", late.pop(0)), {})
    answers["job/restless"] = lambda _: (200, job_record("restless", next(restless)), {})
    capture = read_cluster(api)
    assert (capture.cluster.jobs.keys(), capture.busy) == (
        {"calm", "late", "restless"},
        {"restless"},
    )
    assert capture.cluster.jobs["late"].version == 2


@pytest.mark.parametrize("status", [302, 500])
def test_a_redirect_or_a_lasting_error_ends_the_read(stand_in, status):
    answers, api = stand_in
    asked = []
    answers["nodes"] = lambda _: (asked.append(1) or status, None, {"Location": "/v1/jobs"})
    with pytest.raises(TargetError, match=f"status {status}"):
        read_cluster(api)
    assert len(asked) == (1 if status == 302 else 4)


def test_the_version_is_that_of_the_regions_live_servers(stand_in):
    answers, api = stand_in
    servers = [
        ("1.3.0", "left", "eu"),
        ("1.4.0", "failed", "eu"),
        ("1.5.0", "alive", "us"),
        ("1.9.7+ent", "alive", "eu"),
    ]
    members = [
        {"Status": status, "Tags": {"build": build, "region": region}}
        for build, status, region in servers
    ]
    answers["agent/members"] = lambda _: (200, {"ServerRegion": "eu", "Members": members}, {})
    assert read_cluster(api).version == (1, 9, 7)
    api.region = "us"
    assert read_cluster(api).version == (1, 5, 0)


@pytest.mark.nomad
@pytest.mark.parametrize(
    "version", ["1.9.7", *(pytest.param(it, marks=nightly_only) for it in ("1.3.14", "1.11.3"))]
)
def test_a_read_in_pages_of_two_equals_the_snapshot(nomad, version, tmp_path, monkeypatch):
    assert_that_reads_agree(nomad(version), tmp_path, monkeypatch)


def assert_that_reads_agree(binary, folder, monkeypatch):
    """Names begin alike, indexes pass from two digits to three, and connections are scarce."""
    usual, limits = server.server_config, {"http_max_conns_per_client": 3}
    monkeypatch.setattr(server, "server_config", lambda *it: usual(*it) | {"limits": limits})
    monkeypatch.setattr(paging, "PAGE", 2)
    spaces, names = ("", "prod::", "prod-eu::", "prod0::"), ("web", "web-2", "web.a", "Web", "we")
    with closing(target := NomadTarget(binary)):
        target.reset()
        for number in range(5):
            target.apply(node(f"n{number}"))
        for job_id in map("".join, product(spaces, names)):
            target.apply(job(job_id, count=1, update=Update(1)))
        with closing(Http(target.ports[0])) as http:
            (folder / "a.snap").write_bytes(http.fetch("GET", "operator/snapshot"))
        with closing(Api(target.address, {})) as api:
            live = read_cluster(api)
    saved = read_snapshot(folder / "a.snap", lambda: binary, live.version)
    assert len(live.cluster.allocs) == len(live.cluster.deployments) == 20
    for part in ("nodes", "jobs", "allocs", "deployments", "blocked"):
        assert getattr(live.cluster, part) == getattr(saved.cluster, part)
    assert (live.caught_up, live.busy) == (saved.caught_up, saved.busy)


@pytest.mark.nomad
def test_a_dynamic_volumes_terms_are_read_live(nomad):
    volume = HostVolume("data", access_modes=("single-node-reader-only",))
    with closing(target := NomadTarget(nomad("1.11.3"))):
        target.reset()
        target.apply(node(host_volumes=(volume,)))
        with closing(Api(target.address, {})) as api:
            live = read_cluster(api)
    [read] = live.cluster.nodes["n1"].host_volumes
    assert (read.access_modes, live.unread_volumes) == (volume.access_modes, frozenset())


def test_a_score_that_is_no_number_does_not_spoil_an_answer():
    assert decode_answer(b'{"a":NaN,"b":[-Inf],"c":"NaN"}') == {"a": 0, "b": [0], "c": "NaN"}
