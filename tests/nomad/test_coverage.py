"""The coverage reader, on a tiny Go program."""

import codecs
import os
import shutil
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from allocheck.errors import InputError, TargetError
from allocheck.nomad.binaries import Binary, functions_of
from allocheck.nomad.coverage.counters import Counters
from allocheck.nomad.coverage.diff import blocks_on, changed_lines
from allocheck.nomad.coverage.metadata import read_functions
from allocheck.nomad.coverage.summary import ChangedLines, summarise
from allocheck.nomad.coverage.tracker import Tracker

TOY, FILE = Path(__file__).with_name("toy"), "scheduler/node.go"
DIFF = f"""\
diff --git a/{FILE} b/{FILE}
--- a/{FILE}
+++ b/{FILE}
@@ -4 +4 @@
-type Node struct{{ Room int }}
+type Node struct{{ Free int }}
@@ -10,3 +10,2 @@
 \tn.Free -= amount
-\tn.Used += amount
 \treturn true
@@ -16,0 +17,4 @@
+
+func (n *Node) Drain() {{
+\tn.Free = 0
+}}
--- a/scheduler/node_test.go
+++ b/scheduler/node_test.go
@@ -1 +1 @@
-package old
+package scheduler
"""


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    if not shutil.which("go") or sys.platform != "linux":
        pytest.skip("reading coverage is tested only on Linux, with Go")

    def built(*flags):
        path = tmp_path_factory.mktemp("toy") / "toy"
        subprocess.run(["go", "build", "-buildvcs=false", *flags, "-o", path], cwd=TOY, check=True)
        return Binary(path, (0, 0, 0), str(path), counts_coverage=True)

    return built


@contextmanager
def running(binary, folder):
    """Gives its process ID, and a function that has it place an amount."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([binary.path], env={**os.environ, "GOCOVERDIR": folder}, **pipes) as toy:
        assert toy.stdout.readline() == "ready\n"

        def place(amount):
            print(amount, file=toy.stdin, flush=True)
            toy.stdout.readline()

        yield toy.pid, place


def lines_of(binary, blocks):
    own = (it for it in functions_of(binary) if it.is_scheduler)
    return {block.last_line for it in own for block in it.blocks if block.id in blocks}


@pytest.mark.parametrize("flag", ["-covermode=set", "-covermode=count", "-covermode=atomic"])
def test_each_read_gives_what_has_run_since_the_last(build, tmp_path, flag):
    toy = build("-cover", flag)
    with running(toy, tmp_path) as (pid, place), closing(Counters(pid)) as counters:
        assert lines_of(toy, counters.take()) == set()
        for amount, lines in [(1, {7, 11}), (99, {7, 9, 16}), (1, {7, 11})]:
            place(amount)
            assert lines_of(toy, counters.take()) == lines


def test_the_summary_agrees_with_gos_own_and_names_what_never_ran(build, tmp_path):
    toy = build("-cover")
    with running(toy, tmp_path) as (pid, place), closing(Counters(pid)) as counters:
        place(1)
        ran = counters.take()
        place(1)  # again, since the read has cleared the counters that Go writes at its exit
    (tmp_path / "change.diff").write_text(DIFF)
    changed = blocks_on(changed_lines(tmp_path / "change.diff"), functions_of(toy))
    summary = summarise(functions_of(toy), ran, changed)
    command = [
        "go",
        "tool",
        "covdata",
        "percent",
        "-i",
        tmp_path,
        "-pkg",
        "example.com/toy/scheduler",
    ]
    gos = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert f"coverage: {summary.fractions['example.com/toy/scheduler']:.1%}" in gos
    assert summary.scheduler == (3, 6)
    assert summary.unreached == (f"{FILE}: refuse", f"{FILE}: Node.Drain")
    assert summary.changed == ChangedLines((f"{FILE}:10",), (f"{FILE}:18-19",), (f"{FILE}:4",))


def test_the_functions_that_only_the_last_step_ran_are_named(build, tmp_path):
    toy = build("-cover")
    with running(toy, tmp_path) as (pid, place), closing(Tracker(toy, pid)) as tracker:
        for amount in (1, 99):
            tracker.begin_step()
            place(amount)
        assert tracker.only_in_last_step() == [f"functions that only this step ran: {FILE}: refuse"]
        tracker.begin_scenario()
        assert not tracker.blocks()


@pytest.mark.parametrize("flags", [(), ("-cover", "-ldflags=-s")], ids=["ordinary", "stripped"])
def test_a_program_whose_counters_cannot_be_found_runs_all_the_same(build, tmp_path, flags):
    toy = build(*flags)
    with running(toy, tmp_path) as (pid, place), closing(Tracker(toy, pid)) as tracker:
        place(1)
        assert not tracker.blocks()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_diff_reads_the_same_however_it_was_saved(tmp_path, encoding):
    (path := tmp_path / "change.diff").write_bytes(
        codecs.encode(DIFF.replace("\n", "\r\n"), encoding)
    )
    assert changed_lines(path) == [(FILE, 4), (FILE, 10), (FILE, 18), (FILE, 19)]


def test_files_of_other_kinds_do_not_spoil_a_diff(tmp_path):
    other = b"diff --git a b.txt a b.txt\n--- a b.txt\n+++ a b.txt\n@@ -1 +1 @@\n-caf\xe9\n+a\rb\n"
    own = f"diff --git a/{FILE} b/{FILE}\n{DIFF[DIFF.index('--- ') :]}".encode()
    (path := tmp_path / "change.diff").write_bytes(other + own + other)
    assert changed_lines(path) == [(FILE, 4), (FILE, 10), (FILE, 18), (FILE, 19)]


def test_a_series_of_patches_to_one_file_is_refused(tmp_path):
    (path := tmp_path / "change.diff").write_text(DIFF + DIFF)
    with pytest.raises(InputError, match=f"it changes {FILE} twice"):
        changed_lines(path)


@pytest.mark.parametrize("text", ["a list of files", DIFF[:-30]])
def test_what_is_no_diff_is_refused(tmp_path, text):
    (path := tmp_path / "change.diff").write_text(text)
    with pytest.raises(InputError, match=r"change\.diff: not a unified diff"):
        changed_lines(path)


def test_metadata_of_another_format_is_an_error(tmp_path):
    (path := tmp_path / "covmeta.0").write_bytes(b"\0cvm\2".ljust(100, b"\0"))
    with pytest.raises(TargetError, match="version 2"):
        read_functions(path)
