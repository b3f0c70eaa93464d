"""`allocheck.Adapter`: sound schedulers pass, broken ones fail, and a slip says what to change."""

import json
import re
import shutil
from pathlib import Path

import pytest

import allocheck
from allocheck.checks.targets.choice import choose_target
from tests.checks.test_adapters import broken_rule
from tests.conftest import nightly_only
from tests.plain_scheduler import Plain

ROOT = Path(__file__).parents[2]


class Service(Plain):
    job_type = "service"


class RemembersAllThatFinished(Plain):
    """And counts it, as one does that has no numbers for its instances."""

    def scale(self, job, count):
        if count >= self.jobs[job]["count"]:
            return super().scale(job, count)
        finished = sum(key[0] == job for key in self.done)
        running = [node for key, node in self.running.items() if key[0] == job]
        super().scale(job, 0)
        self.jobs[job]["count"] = count
        self.done |= {(job, index) for index in range(finished)}
        self.running |= zip(((job, it) for it in range(finished, count)), running, strict=False)
        return None

    def cancel(self, job):
        Plain.scale(self, job, 0)


class Repacks(Plain):
    def add_node(self, name, cpu, memory, labels):
        self.nodes, self.running = {name: None} | self.nodes, {}
        super().add_node(name, cpu, memory, labels)


class Least(allocheck.Adapter):
    def __init__(self):
        self.inner = Plain()
        self.placements = self.inner.placements

    def add_node(self, name, cpu, memory):
        self.inner.add_node(name, cpu, memory, {})

    def submit(self, job, count, cpu, memory):
        self.inner.submit(job, count, cpu, memory, {}, (), False)


@pytest.mark.parametrize("adapter", [Plain, Service, RemembersAllThatFinished, Repacks, Least])
def test_a_sound_scheduler_passes(adapter):
    allocheck.check(adapter, examples=40)


def test_the_features_follow_from_the_methods():
    assert choose_target(target=Least).features() == {"batch", "no-services", "no-finish"}
    assert choose_target(target=Service).features() == {
        *("scaling", "stopping", "node-down", "selectors", "static-ports", "distinct-hosts")
    }


def ignoring(**fields):
    class Careless(Plain):
        def fits(self, job, node):
            return super().fits(job | fields, node)

    return Careless


class LosesWhatRanThere(Plain):
    def remove_node(self, name):
        self.done |= {key for key, node in self.running.items() if node == name}
        super().remove_node(name)


class KeepsWhatRanThere(Plain):
    def remove_node(self, name):
        del self.nodes[name]


class RunsItAgain(Plain):
    def finish(self, job, instance):
        del self.running[job, instance]


class NeverReplaces(Service):
    def finish(self, job, instance):
        super().finish(job, instance)
        self.done.add((job, instance))


class Doubles(Plain):
    def placements(self):
        rows = super().placements()
        return [(job, 0, node) for job, _, node in rows]


class NeverCancels(Plain):
    def cancel(self, job):
        pass


class NeverShrinks(Plain):
    def scale(self, job, count):
        self.jobs[job]["count"] = count

    cancel = None


@pytest.mark.parametrize(
    ("adapter", "rule"),
    [
        (ignoring(memory=0), "capacity.fits"),
        (ignoring(requires={}), "constraints.suitable-node"),
        (ignoring(ports=set()), "ports.exclusive"),
        (ignoring(alone=False), "constraints.distinct-hosts"),
        (LosesWhatRanThere, "progress.placed"),
        (KeepsWhatRanThere, "progress.lost"),
        (RunsItAgain, "count.(finished-stays-finished|justified)"),
        (NeverReplaces, "progress.placed"),
        (Doubles, "count.names"),
        (NeverCancels, "count.at-most"),
        (NeverShrinks, "count.at-most"),
    ],
)
def test_a_broken_scheduler_fails(adapter, rule):
    assert re.fullmatch(rule, broken_rule(adapter))


def test_rules_are_chosen_by_set():
    allocheck.check(LosesWhatRanThere, rules="safety", examples=30)
    with pytest.raises(allocheck.Counterexample, match=r"disruption\.justified"):
        allocheck.check(Repacks, rules=["safety", "nomad"], examples=300)
    with pytest.raises(allocheck.AllocheckError, match='did you mean "liveness"'):
        allocheck.check(Plain, rules="livenes")


def divide(memory):
    return 1 // (memory - 200)


class Crashes(Plain):
    def submit(self, job, count, cpu, memory):
        divide(memory)
        super().submit(job, count, cpu, memory, {}, (), False)


def test_an_exception_is_a_finding_with_its_traceback():
    with pytest.raises(allocheck.Counterexample) as caught:
        allocheck.check(Crashes)
    report = str(caught.value)
    assert re.search(r"(?s)no-crash.*Traceback.*in submit.*1 // \(memory - 200\)", report)
    assert "bookkeeper" not in report


def variant(**members):
    return type("Mine", (Plain,), members)


class Misspelt(Plain):
    cancel = None

    def scale(self, job, count):
        self.jbos[job] = count


@pytest.mark.parametrize(
    ("adapter", "message"),
    [
        (variant(placements=None), r"Mine needs a method placements\(self\)"),
        (variant(scale=lambda self, job: 0), r"write it as scale\(self, job, count\)"),
        (variant(add_node=lambda self, a, b, c: 0), "so add_node needs `labels`"),
        (variant(job_type="cron"), 'must be "batch" or "service"'),
        (variant(placements=lambda self: None), "gave NoneType; it must give a"),
        (variant(placements=lambda self: [("web", "n1")]), r"gave \('web', 'n1'\); it must"),
        (variant(placements=lambda self: [("n1", 0, "n1")]), "'n1' is not a name that submit"),
        (variant(__init__=lambda self, size: None), "factory failed: TypeError"),
        (Misspelt, r"Misspelt.scale has a mistake at .*line \d+: AttributeError"),
        (Plain(), "give its class"),
    ],
)
def test_a_mistake_in_the_adapter_says_what_to_change(adapter, message):
    with pytest.raises(allocheck.AllocheckError, match=message):
        allocheck.check(adapter)


@allocheck.invariant
def at_most_2_a_node(cluster):
    """A node runs at most two."""
    return all(sum(it.live for it in cluster.allocs_on(name)) <= 2 for name in cluster.nodes)


def test_an_invariant_is_shrunk_and_reported_like_a_rule():
    with pytest.raises(allocheck.Counterexample) as caught:
        allocheck.check(Plain, invariants=[at_most_2_a_node])
    said = r"(?s)invariant.at-most-2-a-node-\w{8}.*A node runs at most two.*to [23] events"
    assert re.search(said, str(caught.value))


def test_a_method_can_be_an_invariant():
    class Tidy(Plain):
        @allocheck.invariant
        def forgets_what_is_cancelled(self):
            assert all(it["count"] for it in self.jobs.values()), "a job with no count is kept"

    with pytest.raises(allocheck.Counterexample, match="a job with no count is kept"):
        allocheck.check(Tidy)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda cluster: cluster.hosts, "has a mistake at .*AttributeError"),
        (lambda cluster: [], "gave a list"),
        (lambda: True, "its parameters must be"),
    ],
)
def test_a_mistake_in_an_invariant_is_an_error(function, message):
    with pytest.raises(allocheck.AllocheckError, match=message):
        allocheck.check(Plain, invariants=function)


def scenario(tmp_path, *events):
    path = tmp_path / "scenario.json"
    path.write_text(json.dumps({"format": "allocheck-scenario/1", "events": events}))
    return path


NODE = {"event": "add_node", "node": {"name": "n1"}}


def batch(**group):
    job = {"id": "web", "type": "batch", "groups": [{"name": "app", **group}]}
    return {"event": "run_job", "job": job}


def test_replay_takes_what_check_takes(tmp_path):
    path = scenario(tmp_path, NODE, batch(count=3, tasks=[{"memory_mb": 400}]))
    assert allocheck.replay(path, target=Plain, invariants=at_most_2_a_node) == []
    [line] = allocheck.replay(path, target=ignoring(memory=0))
    assert allocheck.replay(path, target=ignoring(memory=0), rules="liveness") == []
    baseline = tmp_path / "baseline.toml"
    known = f'"{line.partition(":")[0]}" = "it overcommits"'
    baseline.write_text(f'format = "allocheck-baseline/2"\n[known]\n{known}\n')
    assert allocheck.replay(path, target=ignoring(memory=0), baseline=baseline) == []


@pytest.mark.parametrize(
    ("events", "message"),
    [
        ([NODE, {"event": "node_down", "node": "n1"}], "needs Least to have remove_node"),
        ([batch(ports=[{"label": "p", "static": 80}])], "needs Least.submit to take `ports`"),
        ([batch(sticky=True)], "cannot be told of its `sticky`"),
        ([NODE, {"event": "drain", "node": "n1"}], "cannot be told of this drain"),
    ],
)
def test_a_scenario_that_it_cannot_be_told_is_refused(tmp_path, events, message):
    with pytest.raises(allocheck.AllocheckError, match=message):
        allocheck.replay(scenario(tmp_path, *events), target=Least)


@nightly_only
def test_the_command_line_explores_it_and_takes_invariants(cli, tmp_path):
    shutil.copytree(ROOT / "examples" / "first_fit", tmp_path, dirs_exist_ok=True)
    target = "--target", "adapter:Adapter"
    [finding] = cli("explore", *target, "--json").json["findings"]
    assert (finding["rule"], finding["events"]) == ("capacity.fits", 5)
    clean = cli("explore", *target, "--depth", 2, "--json")
    assert (clean.status, clean.json["complete"]) == (0, True)

    (tmp_path / "mine.py").write_text(
        "import allocheck\n@allocheck.invariant\n"
        "def one_job(cluster): return len(cluster.jobs) < 2\n"
    )
    flags = *target, "--invariants", "mine", "--rules", "liveness"
    found = cli("fuzz", *flags, "--steps", 100, "--workers", 1, "--seed", 1, "--json").json
    own = next(it["id"] for it in found["findings"] if it["rule"] == "invariant.one-job")
    assert cli("report").status != 2 and cli("accept", own, "--reason", "why").status == 0
    assert cli("replay", own, *flags).status == 1
    assert cli("replay", own, *flags, "--baseline", "allocheck-baseline.toml").status == 0


def test_the_first_releases_example_still_shows_its_bug(cli, tmp_path):
    shutil.copytree(ROOT / "tests/samples/4a2359b/first_fit", tmp_path, dirs_exist_ok=True)
    flags = "--target", "adapter:Adapter", "--steps", 500, "--seed", 1, "--workers", 1, "--json"
    assert cli("fuzz", *flags).json["findings"][0]["rule"] == "capacity.fits"


def test_a_traceback_leaves_out_what_the_caller_was_handling():
    crashing = variant(remove_node=lambda self, name: {}[name])
    try:
        raise ZeroDivisionError
    except ZeroDivisionError:
        with pytest.raises(allocheck.Counterexample, match="KeyError") as caught:
            allocheck.check(crashing)
    assert "ZeroDivisionError" not in str(caught.value)


def test_a_failure_lists_the_calls_and_the_entry_that_accepts_it(tmp_path):
    crashing = variant(remove_node=lambda self, name: {}[name])
    with pytest.raises(allocheck.Counterexample) as caught:
        allocheck.check(crashing)
    said = str(caught.value)
    assert re.search(r"add_node\('n\d', 4000, 1000, labels=.*\s+remove_node\('n\d'\)", said)
    entry = said.partition("in a baseline:")[2].partition("Save this")[0]
    (tmp_path / "known.toml").write_text(f'format = "allocheck-baseline/2"\n[known]{entry}')
    allocheck.check(crashing, examples=5, baseline=tmp_path / "known.toml")
