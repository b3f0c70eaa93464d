"""Against real servers."""

import os
import signal
import subprocess
import sys
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from allocheck.checks.targets.choice import TargetChoice
from allocheck.errors import TargetError
from allocheck.fuzz.engines.play import guided
from allocheck.fuzz.generator import swarm
from allocheck.fuzz.generator.jobs import JobDraw
from allocheck.fuzz.generator.source import RandomSource
from allocheck.nomad.calls import calls_for
from allocheck.nomad.driver.incidents import crash_in
from allocheck.nomad.features import features_of
from allocheck.nomad.wire import Http
from allocheck.reports.finding_file import read_finding
from allocheck.reports.store import Store
from allocheck.spec.model import Cluster, Disconnect, Node, Task, Update
from allocheck.spec.model import events as ev
from allocheck.triage.catalogue import known_faults
from allocheck.triage.replay import replay
from allocheck.triage.scenario_file import read_scenario
from tests.builders import ALWAYS, fail, job, live, node, touch
from tests.conftest import COMMAND, nightly_only

pytestmark = pytest.mark.nomad
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
RELEASES = ("1.9.7", "1.11.3")


@pytest.mark.parametrize("version", ["1.9.7", pytest.param("1.11.3", marks=nightly_only)])
def test_regress_shows_each_fault_exactly_where_it_is_listed(nomad, cli, version):
    """All that were known beforehand, but for races; `allocheck regress` replays the others."""
    steady = [it for it in known_faults().values() if it.yardstick and it.runs == 5]
    only = ",".join(it.name for it in steady)
    done = cli("regress", "--nomad", nomad(version).path, "--only", only, "--json")
    present = {it["catalogue"] for it in done.json["findings"]}
    assert done.status == 0, done.err
    assert present & {it.name for it in steady} == {
        it.name for it in steady if version in it.faulty
    }


def test_regress_fails_only_on_what_a_release_should_not_have(nomad, cli, tmp_path):
    # A real 1.9.7, claiming to be a release that has the fix.
    impostor = tmp_path / "nomad"
    impostor.write_text(
        f'#!/bin/sh\n[ "$1" = version ] && echo Nomad v1.10.1 || exec {nomad("1.9.7").path} "$@"\n'
    )
    impostor.chmod(0o700)
    only = ("--only", "core-reassignment,port-inflation", "--workers", 1, "--json")
    done = cli("regress", "--nomad", impostor, *only)
    regressed = {it["catalogue"] for it in done.json["findings"] if not it["known"]}
    assert (done.status, regressed) == (1, {"core-reassignment"})


@nightly_only
def test_against_fails_on_what_the_other_binary_lacks_and_lists_what_is_gone(nomad, cli):
    old, new = (nomad(version).path for version in RELEASES)
    only = ("--only", "core-reassignment,port-inflation,status-by", "--workers", 1, "--json")
    done = cli("regress", "--nomad", old, "--against", new, *only)
    failing = {it["catalogue"] for it in done.json["findings"] if not it["known"]}
    assert (done.status, failing) == (1, {"core-reassignment", "status-by-prefix"})
    done = cli("regress", "--nomad", new, "--against", old, *only)
    assert (done.status, set(done.json["gone"])) == (0, failing)


def test_replay_says_which_of_several_releases_have_the_fault(nomad, cli):
    flags = [word for version in RELEASES for word in ("--nomad", nomad(version).given)]
    done = cli("replay", "core-reassignment", *flags, "--runs", 1, "--json")
    shown = {"Nomad 1.9.7": [known_faults()["core-reassignment"].causes[0].id], "Nomad 1.11.3": []}
    assert (done.status, done.json["releases"]) == (1, shown)


def _speeds_spelt_out(node):
    return replace(
        node, core_mhz=0, core_speeds=node.core_speeds or (node.core_mhz,) * len(node.cores)
    )


def test_nodes_and_jobs_read_back_as_they_were_sent(nomad):
    with closing(TargetChoice(nomad("1.11.3")).open()) as judge:
        for number in range(24):
            events = guided(RandomSource(6, number), judge.target.features)
            run = judge.play(it for it in events if isinstance(it, ev.AddNode | ev.RunJob))
            for index, (event, after) in enumerate(zip(run.events, run.clusters[1:], strict=True)):
                if isinstance(event, ev.AddNode):
                    assert _speeds_spelt_out(after.nodes[event.node.name]) == _speeds_spelt_out(
                        Node(**vars(event.node))
                    )
                elif not (index in run.no_ops or after.rejected or after.incidents):
                    assert after.jobs[event.job.id].spec == event.job


def test_virtual_clients_register_and_report_as_real_ones_do(nomad):
    tasks = (Task(), Task("init", lifecycle="prestart"))
    web = job(type="system", tasks=tasks, disconnect=Disconnect(3600))
    running = ev.Report(("web.app[0]",), "running")
    with closing(TargetChoice(nomad("1.11.3")).open()) as judge:
        run = judge.play([node(), node("n2"), web, running, ev.NodeDown("n1"), ev.NodeUp("n1")])
        with closing(Http(judge.target.ports[0])) as http:
            stubs = http.get("allocations", namespace="*")
    assert run.violations == []
    assert run.clusters[4].concurrent, "each node's report is a commit of its own"
    states = [{name: it["State"] for name, it in each["TaskStates"].items()} for each in stubs]
    assert states == [{"main": "running", "init": "dead"}] * 2
    registration = calls_for(Cluster(), node(), "default", (1, 11, 3))[0]
    assert registration.arguments["Node"]["Status"] == "initializing"


def test_a_node_that_comes_back_from_down_reports_what_is_still_unknown(nomad):
    web, down = job(disconnect=Disconnect(3600)), ev.NodeDown("n1")
    running = ev.Report(("web.app[0]",), "running")
    with closing(TargetChoice(nomad("1.11.3")).open()) as judge:
        run = judge.play([node(), web, running, down, ev.StopJob("web"), down, ev.NodeUp("n1")])
    assert run.violations == []
    assert run.clusters[-2].nodes["n1"].status == "down"
    assert [it.client for it in run.clusters[-1].allocs.values()] == ["running"]


def test_a_failure_that_was_replaced_without_a_stop_no_longer_counts(nomad):
    web = job(count=2, memory_mb=400, reschedule=ALWAYS, update=Update(2))
    events = [node(memory_mb=500), node("n2", memory_mb=500), web, ev.FailDeployment("web")]
    with closing(TargetChoice(nomad("1.11.3")).open()) as judge:
        other = next(it for it in judge.play(events).clusters[-1].allocs.values() if it.index == 1)
        for event in (fail(), node("n3"), ev.NodeDown(other.node), touch()):
            judge.apply(event)
    assert "count.justified" not in {it.rule for it in judge.run.violations}
    assert any(it.superseded for it in judge.run.clusters[-1].allocs.values())


def test_a_failure_that_was_replaced_and_still_waits_for_its_timer_counts(nomad):
    events = read_scenario(known_faults()["failure-updated-and-delayed"].scenario)
    with closing(TargetChoice(nomad("1.9.7")).open()) as judge:
        assert judge.play(events).violation("count.justified")


def test_a_drainer_that_marks_too_many_in_its_next_batch_is_seen_in_the_same_step(nomad):
    """The mark is a race, which the job of higher priority makes all but certain."""
    healthy = ev.ReportHealth(("web.app[0]", "web.app[1]", "db.app[0]"))
    events = [node(), job(count=2), job("db", priority=70), healthy, ev.Drain("n1")]
    with closing(TargetChoice(nomad("1.9.7")).open()) as judge:
        assert any(judge.play(events).violation("disruption.drain") for _ in range(10))


def test_a_catalogued_fault_replays_from_the_command_line(nomad, cli):
    nomad("1.9.7")
    done = cli("replay", "core-reassignment", "--nomad", "1.9.7", "--json")
    [finding] = done.json["findings"]
    assert (done.status, finding["rule"], finding["reproduced"]) == (1, "cores.kept-in-place", 5)
    assert "Expected" in done.err and "this step breaks the rule" in done.err
    assert "issues/25705" in done.err


def test_workers_start_under_a_long_temporary_path(nomad, cli, tmp_path, monkeypatch):
    binary, folder = nomad("1.11.3"), tmp_path / ("long" * 25)
    folder.mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    quick = "--steps", 1, "--seed", 1, "--workers", 1, "--rules", "capacity", "--json"
    assert cli("fuzz", "--nomad", binary.path, *quick).json["steps"] > 0


def test_an_unknown_release_is_refused(nomad, cli):
    nomad("1.11.3")  # so conda-forge can be reached
    done = cli("fuzz", "--nomad", "0.0.1")
    assert done.status == 2
    assert "conda-forge has no such release" in done.err


@pytest.mark.parametrize(
    ("version", "status"), [("1.9.7", 1), pytest.param("1.11.3", 0, marks=nightly_only)]
)
def test_the_stand_alone_script_needs_no_allocheck(nomad, tmp_path, version, status):
    events = read_scenario(known_faults()["core-reassignment"].scenario)
    [finding] = replay(events, TargetChoice(nomad("1.9.7"))).findings
    store = Store(tmp_path)
    store.save(finding)
    script = [sys.executable, "-I", "-S", store.script_path(finding.id), nomad(version).path]
    assert subprocess.run(script, capture_output=True).returncode == status


def processes():
    """By ID: the parent, and the command line."""
    found = {}
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            state, parent = (folder / "stat").read_text().rpartition(") ")[2].split()[:2]
            if state != "Z":
                found[int(folder.name)] = int(parent), (folder / "cmdline").read_text().split("\0")
        except OSError:
            continue
    return found


def descendants(root):
    table, found = processes(), {root: []}
    for _ in range(4):
        found |= {pid: command for pid, (parent, command) in table.items() if parent in found}
    return {pid: command for pid, command in found.items() if pid != root}


def servers_of(root):
    """By process ID, each one's folder."""
    running = descendants(root).items()
    return {pid: Path(it[3]).parent for pid, it in running if it[1:3] == ["agent", "-config"]}


@linux_only
@nightly_only
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_no_server_outlives_a_search_and_no_finding_is_lost(nomad, tmp_path, ending):
    command = [*COMMAND, "fuzz", "--nomad", nomad("1.9.7").path, "--seed", "1", "--workers", "2"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=tmp_path, start_new_session=True, **pipes) as search:
        announced = next(line for line in search.stderr if " found " in line).split()[-1]
        children, servers = descendants(search.pid), servers_of(search.pid)
        # A terminal sends Ctrl-C to the whole group; kill -9 goes to the one process.
        (os.killpg if ending == signal.SIGINT else os.kill)(search.pid, ending)
        report = search.stdout.read()
    assert servers
    for _ in range(600):
        if not children.keys() & processes().keys():
            break
        time.sleep(0.1)
    assert not children.keys() & processes().keys()
    assert not any(folder.exists() for folder in servers.values())
    stored = tmp_path / ".allocheck" / "findings" / announced
    assert read_finding(stored / "finding.json").id == announced
    if ending == signal.SIGINT:
        assert search.returncode == 1
        assert announced in report and "Interrupted" in report


@pytest.mark.parametrize("entry", ["", '{"@message":"an entry still without its newline"}'])
def test_a_crash_is_read_wherever_it_lands_in_the_log(entry):
    crash = crash_in(
        [f"{entry}panic: boom", "github.com/hashicorp/nomad/nomad.(*planner).apply(0)"]
    )
    assert crash.detail == "it exited in planner.apply: panic: boom"


@linux_only
def test_a_crash_is_a_finding_but_a_killed_server_is_an_error(nomad):
    trace = "panic: boom\n\ngithub.com/hashicorp/nomad/nomad/state.(*StateStore).Upsert(0x1)\n"
    with closing(TargetChoice(nomad("1.11.3")).open()) as judge:
        judge.start()
        [(pid, folder)] = servers_of(os.getpid()).items()
        with (folder / "server.log").open("a") as log:
            log.write(trace)
        os.kill(pid, signal.SIGKILL)
        [violation] = judge.apply(job())
        assert violation.rule == "evaluation.no-crash" and "StateStore.Upsert" in violation.observed

        assert live(judge.play([node(), job()]).clusters[-1]) == ["web.app[0]@n1"]
        [pid] = servers_of(os.getpid())
        os.kill(pid, signal.SIGKILL)
        with pytest.raises(TargetError, match="no panic"):
            judge.apply(job("db"))


@linux_only
def test_a_server_talks_only_to_loopback_and_sees_no_settings(nomad, monkeypatch):
    monkeypatch.setenv("NOMAD_TOKEN", "secret")
    with closing(TargetChoice(nomad("1.11.3")).open()) as judge:
        judge.play([node(), job()])
        [pid] = servers_of(os.getpid())
        assert "NOMAD_TOKEN" not in Path(f"/proc/{pid}/environ").read_text()
        inodes = {os.readlink(path) for path in Path(f"/proc/{pid}/fd").iterdir()}
        tables = [Path(f"/proc/{pid}/net/{name}") for name in ("tcp", "udp", "tcp6", "udp6")]
        rows = [row.split() for it in tables if it.exists() for row in it.read_text().splitlines()]
        ends = [(row[1][:-5], row[2][:-5]) for row in rows if f"socket:[{row[9]}]" in inodes]
    assert ends
    assert set(ends) <= {("0100007F", "0100007F"), ("0100007F", "00000000")}


@pytest.mark.parametrize("version", [(1, 3, 14), (1, 5, 0)])
def test_no_deadline_is_generated_only_for_a_release_that_takes_it(version):
    draws = (RandomSource(1, number) for number in range(40))
    parts = (JobDraw(it, swarm(it, features_of(version), ["deployments"])) for it in draws)
    deadlines = {it.update("service").progress_deadline_s for it in parts}
    assert (0 in deadlines) == (version >= (1, 5, 0))
