"""CSI volumes: where they can be attached, and who may claim them."""

import pytest

from allocheck.checks.targets.choice import TargetChoice
from allocheck.spec.model import CsiPlugin, CsiVolumeSpec, VolumeAsk
from allocheck.spec.model import events as ev
from allocheck.spec.model.validity import event_problem
from tests.builders import CSI_NODE, csi_ask, csi_volume, job, live, node, running

ZONE_A = {"zone": "a"}


def play(*events):
    """On the implementation beside the reference, under every rule."""
    run = TargetChoice().open().play(events)
    assert (run.violations, run.no_ops) == ([], {})
    return run.clusters[-1]


@pytest.mark.parametrize(
    ("plugins", "topologies", "is_placed"),
    [
        ((CsiPlugin(),), (), True),
        ((), (), False),
        ((CsiPlugin("other"),), (), False),
        ((CsiPlugin(healthy=False),), (), False),
        ((CsiPlugin(),), (ZONE_A,), False),
        ((CsiPlugin(topology={"zone": "b"}),), (ZONE_A,), False),
        ((CsiPlugin(topology=ZONE_A | {"rack": "1"}),), ({"zone": "b"}, ZONE_A), True),
    ],
)
def test_a_node_needs_a_healthy_plugin_in_the_volumes_topology(plugins, topologies, is_placed):
    start = CSI_NODE, csi_volume(topologies=topologies), ev.SetEligible("n1", False)
    cluster = play(*start, node("n2", csi_plugins=plugins), job(volumes=(csi_ask(),)))
    assert live(cluster) == ["web.app[0]@n2"] * is_placed


def test_a_plugin_that_recovers_wakes_the_job():
    sick = ev.UpdateNode("n1", csi_plugins=(CsiPlugin(healthy=False),))
    events = CSI_NODE, csi_volume(), sick, job(volumes=(csi_ask(),))
    assert play(*events).blocked == {"web"}
    assert play(*events, ev.UpdateNode("n1", csi_plugins=(CsiPlugin(),))).blocked == set()


def test_a_volume_serves_only_its_own_namespace():
    assert play(CSI_NODE, csi_volume("team::disk"), job(volumes=(csi_ask(),))).blocked == {"web"}


@pytest.mark.parametrize(("limit", "placed"), [(0, 3), (1, 1), (2, 2)])
def test_a_node_attaches_no_more_than_its_limit(limit, placed):
    host = node(csi_plugins=(CsiPlugin(max_volumes=limit),))
    volumes = (csi_volume(f"disk[{it}]") for it in range(3))
    cluster = play(host, *volumes, job(count=3, volumes=(csi_ask(per_alloc=True),)))
    assert len(live(cluster)) == placed


@pytest.mark.parametrize(
    ("first", "second", "is_placed", "claims"),
    [
        (csi_ask(), csi_ask(), False, 1),
        (csi_ask(), csi_ask(read_only=True), True, 1),
        (csi_ask("multi-node-single-writer"), csi_ask("multi-node-single-writer"), False, 1),
        (csi_ask("multi-node-single-writer"), csi_ask(read_only=True), True, 2),
        (csi_ask("multi-node-multi-writer"), csi_ask(), True, 2),
        (csi_ask("multi-node-reader-only", read_only=True), csi_ask(), False, 1),
    ],
)
def test_the_first_claims_mode_decides_who_may_join(first, second, is_placed, claims):
    events = CSI_NODE, csi_volume(), job("db", volumes=(first,)), running("db")
    cluster = play(*events, job(volumes=(second,)), *[running("web")] * is_placed)
    volume = cluster.csi_volumes["disk"]
    assert (len(live(cluster)), len(volume.readers | volume.writers)) == (1 + is_placed, claims)


@pytest.mark.parametrize(
    "end", [ev.Report(("db.app[0]",), "complete"), ev.StopJob("db", purge=True), ev.NodeDown("n1")]
)
def test_a_claim_that_ends_lets_the_next_writer_in(end):
    start = CSI_NODE, csi_volume(), job("db", type="batch", volumes=(csi_ask(),)), running("db")
    other = node("n2", csi_plugins=(CsiPlugin(),))
    assert "web" not in play(*start, other, job(volumes=(csi_ask(),)), end).blocked


@pytest.mark.parametrize(
    ("event", "problem"),
    [
        (job(volumes=(VolumeAsk("disk", "csi"),)), "a csi volume takes one of"),
        (job(volumes=(VolumeAsk("d", access_mode="multi-node-multi-writer"),)), "a host volume"),
        (job(count=2, volumes=(csi_ask(),)), "allows a count of 1"),
        (job(volumes=(csi_ask("multi-node-reader-only"),)), "must be `read_only`"),
        (ev.RegisterVolume(CsiVolumeSpec("disk", access_modes=())), "access_modes"),
        (csi_volume(topologies=({},)), "each needs a segment"),
    ],
)
def test_what_a_server_refuses_is_invalid(event, problem):
    assert problem in event_problem(event)


def test_a_claim_needs_the_nodes_plugin_and_then_outlasts_it():
    start, gone = (
        (CSI_NODE, csi_volume(), job(volumes=(csi_ask(),))),
        ev.UpdateNode("n1", csi_plugins=()),
    )
    assert not play(*start, gone, running()).csi_volumes["disk"].writers
    assert play(*start, running(), gone).csi_volumes["disk"].writers
