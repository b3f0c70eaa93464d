"""Volumes, children, collection, restarts and enforced writes, against real servers."""

import subprocess
import sys
from contextlib import closing

import pytest

from allocheck.checks.targets.choice import TargetChoice
from allocheck.nomad.features import Unsupported
from allocheck.reports.store import Store
from allocheck.spec.model import (
    Disconnect,
    HostVolume,
    Parameterized,
    Periodic,
    Update,
    VolumeAsk,
)
from allocheck.spec.model import events as ev
from allocheck.triage.catalogue import known_faults
from allocheck.triage.replay import replay
from allocheck.triage.scenario_file import read_scenario
from tests.builders import CSI_NODE, csi_ask, csi_volume, job, live, node, oldest, release, running
from tests.conftest import nightly_only

pytestmark = pytest.mark.nomad
DATA = HostVolume("data", access_modes=("single-node-writer", "single-node-single-writer"))
SINGLE = VolumeAsk("data", access_mode="single-node-single-writer")


@pytest.fixture(scope="module")
def play(nomad):
    """Gives the cluster after a scenario, every event of which had a subject and broke no rule."""

    def last_cluster(*events):
        run = judge.play(events)
        assert (run.violations, run.no_ops) == ([], {})
        return run.clusters[-1]

    with closing(TargetChoice(nomad("1.11.3")).open()) as judge:
        yield last_cluster


def test_a_dynamic_volume_takes_a_single_writer(play):
    cluster = play(node("n1", host_volumes=(DATA,)), node("n2"), job(count=2, volumes=(SINGLE,)))
    assert cluster.nodes["n1"].host_volumes == (DATA,)
    assert (live(cluster), cluster.blocked) == (["web.app[0]@n1"], {"web"})


def test_each_allocation_gets_its_own_static_volume(play):
    nodes = (node(f"n{it}", host_volumes=(HostVolume(f"data[{it}]"),)) for it in (0, 1))
    cluster = play(*nodes, job(count=2, volumes=(VolumeAsk("data", per_alloc=True),)))
    assert live(cluster) == ["web.app[0]@n0", "web.app[1]@n1"]


def test_a_claim_keeps_another_jobs_writer_waiting_until_its_allocation_ends(play):
    first = CSI_NODE, csi_volume(), job("db", volumes=(csi_ask(),)), running("db")
    events = *first, job(volumes=(csi_ask(),)), ev.StopJob("db")
    cluster = play(*events)
    assert (cluster.csi_volumes["disk"].writers, cluster.blocked) == ({oldest(cluster).id}, {"web"})
    assert live(play(*events, ev.ConfirmStop())) == ["web.app[0]@n1"]


def test_a_live_read_has_the_plugins_the_volumes_and_their_claims(nomad, cli):
    with closing(TargetChoice(nomad("1.11.3")).open()) as judge:
        events = CSI_NODE, csi_volume(), job("db", volumes=(csi_ask(),)), running("db")
        judge.play([*events, job(volumes=(csi_ask(),))])
        done = cli("explain", "--address", judge.target.address, "scenario-1::web")
    assert "another job writes to scenario-1::disk" in done.out


def test_a_parent_counts_its_children_through_a_stop_and_a_collection(play):
    start = node(), job(type="batch", parameterized=Parameterized())
    launches = ev.Dispatch("web"), ev.Dispatch("web")
    end = ev.StopJob("web/dispatch-1"), ev.ConfirmStop(), ev.GarbageCollect()
    cluster = play(*start, *launches, *end)
    assert list(cluster.jobs) == ["web", "web/dispatch-2"]
    assert cluster.statuses["web"].children == {"running": 1, "dead": 1}


def test_a_launch_that_would_overlap_is_skipped_unless_it_is_forced(play):
    parent = job(type="batch", periodic=Periodic(prohibit_overlap=True))
    cluster = play(node(), parent, ev.Launch("web"), ev.Launch("web", True), ev.Launch("web"))
    assert list(cluster.jobs) == ["web", "web/periodic-1", "web/periodic-2"]


def test_what_was_blocked_is_placed_under_a_new_leader(play):
    assert live(play(job(), ev.RestartServer(), node("n1"))) == ["web.app[0]@n1"]


def test_a_write_with_an_outdated_index_is_refused_and_a_revert_goes_back(play):
    stale = ev.Scale("web", "app", 3, enforce_index=1)
    cluster = play(job(), ev.Scale("web", "app", 2), stale)
    assert (cluster.jobs["web"].groups[0].count, len(cluster.rejected)) == (2, 1)
    cluster = play(job(), release(), ev.Revert("web", 0))
    assert (cluster.jobs["web"].number, cluster.jobs["web"].spec) == (2, job().job)


def test_a_replacement_waits_until_the_lost_client_has_stopped_its_allocation(play):
    waiting = job(disconnect=Disconnect(stop_on_client_after_s=600))
    cluster = play(node("n1"), waiting, node("n2"), ev.NodeDown("n1"))
    assert live(cluster) == []
    assert 595 <= oldest(cluster).follow_up_at_s - cluster.now_s <= 610


def test_a_system_job_on_an_old_client_begins_no_deployment(play):
    paced = job(type="system", update=Update(max_parallel=1))
    assert play(node(attributes={"nomad.version": "1.10.5"}), paced).deployments == {}
    assert len(play(node(), paced).deployments) == 1


def test_a_feature_that_the_release_lacks_is_refused_with_the_release_that_has_it(play):
    with pytest.raises(Unsupported, match=r"max-run.*2\.0\.3"):
        play(job(type="batch", max_run_duration_s=60))


@nightly_only
def test_the_stand_alone_script_registers_a_dynamic_volume(nomad, tmp_path):
    events = read_scenario(known_faults()["writer-check-panics"].scenario)
    [finding] = replay(events, TargetChoice(nomad("1.11.3"))).findings
    store = Store(tmp_path)
    store.save(finding)
    script = [sys.executable, "-I", "-S", store.script_path(finding.id), nomad("1.11.3").path]
    done = subprocess.run(script, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (1, "")
