"""One cause is one finding, and a known one hides no other."""

from contextlib import closing
from dataclasses import replace

import pytest

from allocheck.checks.findings import finding_of, provenance_of
from allocheck.checks.rules import RULES_BY_ID
from allocheck.checks.targets.choice import TargetChoice
from allocheck.nomad.binaries import version_in
from allocheck.reports.store import Store
from allocheck.spec.model import Port, Reserved
from allocheck.spec.model import events as ev
from allocheck.triage.catalogue import REPLAYED, fault_named, faults_of, known_faults
from allocheck.triage.examine import Examine
from allocheck.triage.hits import hits_in
from allocheck.triage.identity import cause_of, identified
from allocheck.triage.ingredients import ingredients
from allocheck.triage.labels import fault_behind, resembled
from allocheck.triage.replay import replay
from allocheck.triage.scenario_file import format_scenario, read_scenario
from tests.builders import job, node
from tests.simple_scheduler import Simple

MEMORY, DISK = "reserved-memory-ignored", "disk-unchecked"
RESERVING = node(reserved=Reserved(memory_mb=500))
TOO_MUCH_MEMORY = (RESERVING, job(memory_mb=800))
TOO_MUCH_DISK = (node(disk_mb=500), job(disk_mb=800))


def found(events, *faults):
    return replay(events, TargetChoice(faults=faults)).findings


def examined(events, faults, present):
    target = TargetChoice(faults=faults)
    with closing(target.open()) as judge:
        hit = next(hits_in(judge.play(events), judge.target, provenance_of(target, "random", 0)))
        return Examine(hit, 3600, present).run(judge, lambda: False)


def test_what_is_incidental_does_not_change_the_id():
    [plain] = found(TOO_MUCH_MEMORY, MEMORY)
    busy = (
        node("big", memory_mb=2000, reserved=Reserved(memory_mb=900), meta={"rack": "a"}),
        job("cron", type="batch", memory_mb=100),
        ev.Evaluate("cron"),
        job("api", memory_mb=1500, ports=(Port("http"),), priority=70),
    )
    assert [it.id for it in found(busy, MEMORY)] == [plain.id]
    assert plain.trigger == ("add_node", "node.reserved.memory_mb", "run_job")


def test_a_hit_that_only_contains_a_known_trigger_is_shrunk_away_from_it():
    known = cause_of(*found(TOO_MUCH_MEMORY, MEMORY))
    events = (ev.AddNode(replace(RESERVING.node, disk_mb=500)), TOO_MUCH_DISK[1])
    assert known.trigger <= ingredients(events)
    other = examined(events, (MEMORY, DISK), (known,))
    assert other.cause.rule == known.rule and not known.trigger <= other.cause.trigger
    assert examined(TOO_MUCH_MEMORY, (MEMORY, DISK), (known,)).cause == known


class IgnoresCpu(Simple):
    def fits(self, node, group, holders):
        return super().fits(replace(node, core_mhz=10**6), group, holders)


class IgnoresMemory(Simple):
    def fits(self, node, group, holders):
        return super().fits(replace(node, memory_mb=10**6), group, holders)


@pytest.mark.parametrize(
    ("scheduler", "size"), [("IgnoresCpu", "size.cpu"), ("IgnoresMemory", "size.memory")]
)
def test_faults_that_need_only_a_node_and_a_job_differ_by_their_sizes(scheduler, size):
    large = {"IgnoresCpu": {"cpu_mhz": 3000}, "IgnoresMemory": {"memory_mb": 900}}[scheduler]
    events = (node(disk_mb=7000), job(count=3, **{"cpu_mhz": 150, "memory_mb": 150, **large}))
    [finding] = replay(events, TargetChoice(factory=f"{__name__}:{scheduler}")).findings
    assert finding.trigger == ("add_node", "run_job", size)


def test_several_small_allocations_give_way_to_one_large_one():
    db, log = job("db", memory_mb=400, ports=(Port("http"),)), job("log", count=4, memory_mb=200)
    events = (node(), ev.SetPreemption(("service",)), db, ev.RunJob(replace(log.job, priority=90)))
    [finding] = found(events, "port-inflation")
    assert "group.count=several" not in finding.trigger


@pytest.mark.parametrize(
    ("entry", "status", "said"),
    [
        ('"progres.placed-11111111" = "why"', 0, "matches nothing: no rule 'progres.placed'"),
        ('"progres.placed-111111" = "why"', 0, "matches nothing: no rule 'progres.placed'"),
        (
            '"count.names-11111111" = { reason = "why", triggers = ["count.names: grup=several"] }',
            2,
            "known.count.names-11111111: triggers: no ingredient 'grup=several'",
        ),
    ],
)
def test_a_misspelling_in_a_baseline_is_told(cli, tmp_path, entry, status, said):
    (tmp_path / "known.toml").write_text(f'format = "allocheck-baseline/2"\n[known]\n{entry}\n')
    (tmp_path / "it.json").write_text(format_scenario((node(), job())))
    done = cli("replay", "it.json", "--baseline", "known.toml")
    assert done.status == status and said in " ".join((done.out + done.err).split())


def test_a_stored_disagreement_still_shows_beside_a_broken_promise(cli, tmp_path):
    target = TargetChoice(faults=(MEMORY,))
    with closing(target.open()) as judge:
        run = judge.play(TOO_MUCH_MEMORY, to_the_end=True)
        [differs] = (it for it in (*run.violations, *run.later) if it.is_disagreement)
        stored = finding_of(run, differs, judge.target, provenance_of(target, "random", 0))
    Store(tmp_path / ".allocheck").save(replace(stored, id=(old := f"{differs.rule}-0a0a0a")))
    for command in ("replay", "shrink"):
        done = cli(command, old, "--fault", MEMORY, "--json")
        assert done.status == 1 and old in {it["id"] for it in done.json["findings"]}


def test_a_finding_that_gains_a_trigger_stays_confirmed(tmp_path):
    [seen], store = found(TOO_MUCH_MEMORY, MEMORY), Store(tmp_path)
    store.save(replace(seen, trigger=None, shrunk=True, reproduced=5, replays=5))
    kept = store.keep(replace(seen, shrunk=False))
    assert (kept.trigger, kept.shrunk, kept.reproduced) == (seen.trigger, True, 5)


def test_a_breach_does_not_mask_a_later_one():
    later = (node("n2", pool="gpu", memory_mb=5000), job("db", memory_mb=3000))
    findings = found(TOO_MUCH_MEMORY + later, MEMORY, "pool-ignored")
    assert {it.violation.rule for it in findings} == {"capacity.fits", "constraints.suitable-node"}


def test_a_consequence_is_no_finding_of_its_own():
    events = (*TOO_MUCH_MEMORY, job("db", memory_mb=100), ev.Evaluate("web"))
    assert len(found(events, MEMORY)) == 1


def test_a_baseline_makes_its_own_fault_known_and_no_other(cli, tmp_path):
    for name, events in (("memory.json", TOO_MUCH_MEMORY), ("disk.json", TOO_MUCH_DISK)):
        (tmp_path / name).write_text(format_scenario(events))
    [finding] = cli("shrink", "memory.json", "--fault", MEMORY, "--json").json["findings"]
    assert (finding["severity"], finding["shrunk"], finding["events"]) == ("critical", True, 2)
    assert cli("accept", finding["id"], "--reason", "known").status == 0
    flags = ("--fault", f"{MEMORY},{DISK}", "--baseline", "allocheck-baseline.toml", "--out", "new")
    assert [cli("replay", it, *flags).status for it in ("memory.json", "disk.json")] == [0, 1]


@pytest.mark.parametrize("command", ["shrink", "fuzz"])
def test_an_unshrunk_finding_is_finished_later(cli, tmp_path, command):
    target, store = TargetChoice(faults=(MEMORY,)), Store(tmp_path / ".allocheck")
    with closing(target.open()) as judge:
        run = judge.play((node("n0", memory_mb=100), job("db", memory_mb=50), *TOO_MUCH_MEMORY))
        raw = next(hits_in(run, judge.target, provenance_of(target, "random", 0))).finding
    store.save(raw)
    flags = [raw.id] if command == "shrink" else ["--fault", MEMORY, "--steps", 1, "--seed", 1]
    assert cli(command, *flags).status == 1
    finished = store.load(found(TOO_MUCH_MEMORY, MEMORY)[0].id)
    assert (finished.shrunk, len(finished.events), finished.reproduced) == (True, 2, 5)
    assert raw.id not in store.ids()


def on_nomad(version, rule, trigger):
    [finding] = found(TOO_MUCH_MEMORY, MEMORY)
    where = replace(finding.provenance, nomad_version=version_in(version))
    finding = replace(finding, provenance=where, violation=replace(finding.violation, rule=rule))
    return identified(finding, trigger)


def test_a_label_needs_the_trigger_and_a_release_that_has_the_fault():
    fault = known_faults()["core-reassignment"]
    own = fault.causes[0]
    matched = on_nomad("1.9.7", own.rule, own.trigger)
    assert (fault_behind(matched), resembled(matched)) == (fault, [])
    for weaker in (
        on_nomad("1.11.3", own.rule, own.trigger),
        on_nomad("1.9.7", own.rule, own.trigger | {"drain"}),
    ):
        assert fault_behind(weaker) is None and fault in resembled(weaker)
    assert fault_behind(replace(matched, trigger=None)) is None


@pytest.mark.parametrize("fault", known_faults().values(), ids=lambda it: it.name)
def test_a_catalogue_entry_is_whole(fault):
    assert {it.rule for it in fault.causes} | set(fault.leaves) <= set(RULES_BY_ID)
    assert len(fault.scenarios) == 1 + len(fault.former_names)
    for path, cause in fault.scenarios.items():
        assert cause.trigger <= ingredients(read_scenario(path))
        assert fault_named(path.stem) == fault
    assert ".go: " in fault.function


@pytest.mark.parametrize("version", REPLAYED)
def test_no_two_faults_of_a_release_share_a_trigger(version):
    causes = [it for fault in faults_of(version_in(version)) for it in fault.causes]
    assert len(causes) == len(set(causes))


@pytest.mark.parametrize("version", REPLAYED)
def test_no_stated_fix_contradicts_what_was_replayed(version):
    seen = {it.name for it in known_faults().values() if version in it.faulty}
    masked = {it.name for it in known_faults().values() if it.is_masked_on(version_in(version))}
    assert {it.name for it in faults_of(version_in(version))} == seen - masked


def test_what_a_fix_left_behind_is_known_only_from_that_fix_on():
    fixed, left = (known_faults()[f"scale-down-{it}"] for it in ("keeps-failed", "goes-by-name"))
    cause = left.causes[0]
    for version, fault in (("1.11.3", fixed), ("2.0.4-dev", fixed), ("2.0.4", left)):
        assert fault_behind(on_nomad(version, cause.rule, cause.trigger)) == fault
