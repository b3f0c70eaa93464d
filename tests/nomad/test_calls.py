"""Events as calls, which the driver and the stand-alone script both make."""

import subprocess
import sys
from contextlib import closing
from dataclasses import replace

import pytest

from allocheck.checks.findings import finding_of, provenance_of
from allocheck.checks.targets.choice import TargetChoice
from allocheck.checks.violations import Violation
from allocheck.nomad.calls import Reconnect, calls_for
from allocheck.nomad.features import Unsupported
from allocheck.reports.standalone import SCRIPT, standalone_files
from allocheck.spec.model import Cluster, Disconnect, Update
from allocheck.spec.model import events as ev
from allocheck.spec.model.releases import LAST_KNOWN
from tests.builders import job, node
from tests.conftest import nightly_only


@pytest.mark.parametrize("event", [ev.Vary(), ev.RemoveWorkload("n1", "vm")])
def test_an_event_that_nomad_lacks_is_refused(event):
    with pytest.raises(Unsupported, match="real Nomad takes no"):
        calls_for(Cluster(), event, "default", LAST_KNOWN)


@pytest.mark.parametrize(("lost_after_s", "reports"), [(0, False), (3600, True)])
def test_only_a_node_that_was_disconnected_reports_on_its_return(lost_after_s, reports):
    running = ev.Report(("web.app[0]",), "running")
    events = [node(), job(disconnect=Disconnect(lost_after_s)), running, ev.NodeDown("n1")]
    cluster = TargetChoice().open().play(events).clusters[-1]
    calls = calls_for(cluster, ev.NodeUp("n1"), "default", LAST_KNOWN)
    assert (Reconnect("n1") in calls) == reports


@pytest.mark.nomad
@nightly_only
def test_the_script_looks_up_the_ids_that_its_own_server_generates(nomad, tmp_path):
    """The "symptom" is only the state that the driver reached: a stop, and a paused deployment."""
    choice = TargetChoice(nomad("1.11.3"))
    events = [node(), job(update=Update(1)), ev.StopAlloc("web.app[0]"), ev.Pause("web")]
    with closing(choice.open()) as judge:
        run = judge.play(events)
        violation = Violation("deployment.counters", "", "", step=3)
        finding = finding_of(run, violation, judge.target, provenance_of(choice, "test", 0))
    assert [it.status for it in run.clusters[-1].deployments.values()] == ["paused"]
    assert [it.desired for it in run.clusters[-1].allocs.values()] == ["stop", "run"]
    for name, text in standalone_files(replace(finding, reproduced=5, replays=5)).items():
        (tmp_path / name).write_text(text)
    script = [sys.executable, "-I", "-S", tmp_path / SCRIPT, choice.nomad.path]
    done = subprocess.run(script, capture_output=True, text=True)
    assert (done.returncode, "The fault shows" in done.stdout) == (1, True), done.stderr
