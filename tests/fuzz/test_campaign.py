"""Campaigns that are left alone: earlier findings, baselines, failures, and Dask."""

import json
import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter
from dataclasses import dataclass, replace
from multiprocessing.connection import Connection
from pathlib import Path

import pytest

from allocheck.cli.main import main
from allocheck.errors import InputError
from allocheck.fuzz import campaign, worker
from allocheck.fuzz.budget import TimeBudget
from allocheck.fuzz.pool import Pool
from allocheck.fuzz.units import Canary
from allocheck.reports.store import Store
from allocheck.triage.baseline_file import Accepted, accept, read_baseline
from tests.conftest import COMMAND, nightly_only

SAMPLES = Path(__file__).parents[1] / "samples"
QUICK = ("fuzz", "--steps", "300", "--seed", "1", "--workers", "1", "--json")
FAULTY = (*QUICK, "--fault", "index-from-one")
ADAPTER = """
import os
from pathlib import Path
from allocheck.impl.scheduler import Implementation

class Mortal(Implementation):
    def apply(self, event):
        if not Path("died").exists():
            Path("died").touch()
            os._exit(9)
        return super().apply(event)
"""
NOISY_ADAPTER = """
import os
from allocheck.impl.scheduler import Implementation

class Noisy(Implementation):
    def apply(self, event):
        os.write(1, f"noise from {os.getpid()}\\n".encode())
        return super().apply(event)
"""


def standings(done):
    return {it["standing"] for it in done.json["findings"]}


def test_a_finding_is_new_then_still_failing_then_known_then_fixed(cli, tmp_path):
    first = cli(*FAULTY)
    assert (first.status, standings(first), first.json["canary"]) == (1, {"new"}, True)
    again = cli(*FAULTY)
    assert (again.status, standings(again)) == (1, {"failing"})
    ids = [it["id"] for it in again.json["findings"]]
    assert cli("accept", *ids, "--reason", 'we "know"').status == 0
    known = cli(*FAULTY, "--baseline", "allocheck-baseline.toml")
    assert (known.status, standings(known)) == (0, {"known"})
    assert 'we "know"' in known.err

    store = Store(tmp_path / ".allocheck")
    for finding in store.findings():  # as if the implementation had had that fault yesterday
        store.save(replace(finding, provenance=replace(finding.provenance, target_flags="")))
    mended = cli(*QUICK)
    assert (mended.status, sorted(mended.json["fixed"])) == (0, sorted(ids))


def test_accepting_keeps_the_file_and_bad_baselines_are_refused(tmp_path):
    path = Path(shutil.copy(SAMPLES / "baseline-1.toml", tmp_path))
    entry = Accepted("two\nlines \x7f 日本", ("count.names: add_node scale",))
    accept(path, {"count.names-00000000": entry})
    assert "# A comment stays." in path.read_text()
    assert list(read_baseline(path).values()) == [Accepted("Only the record grows."), entry]
    for old, new, said in (
        ("Only the record grows.", " ", "needs a reason"),
        ('"count.names-00000000"', "count.names-00000000", "needs quotes"),
        ("count.names:", "count.nams:", "unknown rule 'count.nams'"),
        ("baseline/2", "baseline/3", "expected format"),
    ):
        (bad := tmp_path / "bad.toml").write_text(path.read_text().replace(old, new))
        with pytest.raises(InputError, match=said):
            read_baseline(bad)


def test_a_missed_canary_is_no_pass(monkeypatch, tmp_path, capsys):
    @dataclass(frozen=True)
    class Blind(Canary):
        def __reduce__(self):
            return Canary, (self.seed, self.fault, 0)

    monkeypatch.setattr(campaign, "Canary", Blind)
    assert main([*QUICK, "--out", str(tmp_path)]) == 2
    assert "canary" in capsys.readouterr().err


def test_a_dead_worker_is_replaced_and_the_summary_says_so(cli, tmp_path):
    (tmp_path / "mortal.py").write_text(ADAPTER)
    done = cli(*QUICK, "--target", "mortal:Mortal")
    assert (done.status, done.json["replaced"]) == (0, 1), done.err
    assert done.json["steps"] >= 300 and "a worker died" in done.err


@dataclass(frozen=True)
class Nap:
    length_s: float
    seconds: float

    def run(self, judge, cancelled):
        time.sleep(self.length_s)
        return os.getpid()


def test_a_hung_worker_is_ended_and_replaced(monkeypatch):
    monkeypatch.setattr(worker, "HUNG_AFTER_S", 0)
    with Pool(workers=1) as pool:
        first = pool.submit(Nap(0, 600)).result()
        with pytest.raises(worker.WorkerLost, match="hung"):
            pool.submit(Nap(600, 0)).result()
        assert pool.submit(Nap(0, 600)).result() != first
    with pytest.raises(ProcessLookupError):
        os.kill(first, 0)


def test_an_old_worker_is_retired_between_units(monkeypatch):
    with Pool(workers=1) as pool:
        first, second = (pool.submit(Nap(0, 600)).result() for _ in range(2))
        monkeypatch.setattr(worker, "RETIRES_AFTER_S", 0)
        assert first == second != pool.submit(Nap(0, 600)).result()


def test_a_module_in_the_working_folder_does_not_shadow_pythons_own(monkeypatch, tmp_path):
    (tmp_path / "signal.py").write_text("raise SystemExit(3)")
    monkeypatch.chdir(tmp_path)
    with Pool(workers=1) as pool:
        assert pool.submit(Nap(0, 600)).result() != os.getpid()


@dataclass(frozen=True)
class Exit:
    def run(self, judge, cancelled):
        sys.exit(0)


@dataclass(frozen=True)
class DieWhileAnswering:
    def run(self, judge, cancelled):
        def send_half(connection, data):
            os.write(connection.fileno(), data[: len(data) // 2])
            os._exit(9)

        Connection._send = send_half


@pytest.mark.parametrize("unit", [Exit(), DieWhileAnswering()])
def test_a_unit_that_exits_loses_only_its_own_worker(unit):
    with Pool(workers=2) as pool:
        other = pool.submit(Nap(2, 600))
        with pytest.raises(worker.WorkerLost, match="died"):
            pool.submit(unit).result()
        assert other.result()


def start_noisy_search(folder):
    """Gives the search, and its worker's process ID once that has judged a step."""
    (folder / "noisy.py").write_text(NOISY_ADAPTER)
    options = ("--engine", "random", "--workers", "1", "--time", "5m", "--json")
    command = [*COMMAND, "fuzz", "--target", "noisy:Noisy", *options]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    search = subprocess.Popen(command, cwd=folder, start_new_session=True, **pipes)
    said = next(line for line in search.stderr if line.startswith("noise from "))
    return search, int(said.split()[-1])


@pytest.mark.parametrize("interrupt", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_an_interrupt_gives_the_report_and_an_adapters_noise_stays_out_of_it(tmp_path, interrupt):
    search, _ = start_noisy_search(tmp_path)
    os.killpg(search.pid, interrupt)  # as a terminal does
    out, said = search.communicate(timeout=120)
    assert (search.returncode, json.loads(out)["replaced"]) == (2, 0)
    assert "Interrupted." in said and "Traceback" not in said


def test_a_second_interrupt_does_not_wait_for_a_worker_and_still_gives_the_report(tmp_path):
    search, worker_id = start_noisy_search(tmp_path)
    os.kill(worker_id, signal.SIGSTOP)  # so it would never answer
    search.send_signal(signal.SIGINT)
    assert any("Waiting for the workers" in line for line in search.stderr)
    search.send_signal(signal.SIGINT)
    out, _ = search.communicate(timeout=60)
    assert (search.returncode, json.loads(out)["replaced"]) == (2, 0)
    assert (tmp_path / ".allocheck" / "report" / "index.html").exists()


def test_no_worker_outlives_a_killed_run(tmp_path):
    search, worker_id = start_noisy_search(tmp_path)
    assert worker_id != search.pid
    search.kill()
    _, said = search.communicate(timeout=60)  # the worker holds this pipe for as long as it lives
    assert "Warning" not in said


def test_engines_share_a_long_campaign_but_not_a_short_one():
    shares, spent = TimeBudget(("random", "atheris", "hypothesis")), Counter()
    assert shares.next_engine(10, Counter()) == "random"
    for _ in range(1000):
        engine = shares.next_engine(1000, Counter())
        shares.charge(engine, 1)
        spent[engine] += 1
    assert spent == {"random": 600, "atheris": 300, "hypothesis": 100}


@nightly_only
def test_a_full_disk_is_an_error_and_the_next_run_carries_on(cli, tmp_path):
    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (600, 600))

    full = subprocess.run(
        [*COMMAND, *FAULTY],
        cwd=tmp_path,
        preexec_fn=limit,
        capture_output=True,
        text=True,
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
    )
    assert full.returncode == 2 and "cannot write it" in full.stderr
    assert " found " not in full.stderr and not list(tmp_path.rglob(".writing-*"))
    assert cli(*FAULTY).status == 1


@nightly_only
def test_two_runs_share_a_folder(tmp_path):
    commands = [[*COMMAND, *FAULTY, "--seed", seed] for seed in "12"]
    runs = [subprocess.Popen(it, cwd=tmp_path, stdout=subprocess.DEVNULL) for it in commands]
    assert [run.wait() for run in runs] == [1, 1]
    store = Store(tmp_path / ".allocheck")
    assert {it.id for it in store.findings()} == {
        key for run in store.runs() for key in run.verdicts
    }
    assert len(store.runs()) == 2


@nightly_only
def test_a_killed_dask_worker_loses_no_finding(tmp_path):
    distributed = pytest.importorskip("distributed")
    settings = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(2, **settings) as cluster:
        victim = cluster.workers[0].pid
        command = [*COMMAND, *FAULTY, "--steps", "2500", "--dask", cluster.scheduler_address]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, cwd=tmp_path, **pipes) as search:
            announced = next(line for line in search.stderr if " found " in line).split()[-1]
            os.kill(victim, signal.SIGKILL)
            _, said = search.communicate()
    assert search.returncode == 1 and "was lost" in said
    assert Store(tmp_path / ".allocheck").load(announced).reproduced
