"""Guided and aimed search."""

import random
import shutil
from collections import Counter
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pytest

from allocheck.checks.findings import VETTED_FROM, provenance_of
from allocheck.checks.judge import Judge
from allocheck.checks.targets.choice import TargetChoice
from allocheck.checks.targets.reference import Reference
from allocheck.fuzz.campaign import Campaign
from allocheck.fuzz.engines.play import guided, play_generated, unjudged_steps
from allocheck.fuzz.generator import generate
from allocheck.fuzz.generator.features import _FEATURE_OF
from allocheck.fuzz.generator.mutation import Mutator
from allocheck.fuzz.generator.source import RandomSource
from allocheck.fuzz.guidance.corpus import Corpus, Text
from allocheck.fuzz.guidance.favouring import Favouring
from allocheck.fuzz.guidance.marks import Entry, Guide
from allocheck.fuzz.guidance.vetted import vetted_scenarios
from allocheck.fuzz.pool import Pool
from allocheck.fuzz.searches import Options, Searches
from allocheck.fuzz.stats import Stats
from allocheck.fuzz.units import Search
from allocheck.spec.model import events as ev
from allocheck.spec.model.validity import event_problem
from allocheck.target import ALL_FEATURES
from allocheck.triage.baseline import load_baseline
from allocheck.triage.catalogue import known_faults
from allocheck.triage.grouping import Found
from allocheck.triage.ingredients import ingredients
from allocheck.triage.scenario_file import format_scenario, read_scenario
from tests.builders import job, node
from tests.conftest import nightly_only

PLANTED = Path(__file__).parents[1] / "planted"
QUICK = ("fuzz", "--steps", "300", "--seed", "1", "--workers", "1", "--json")
PARENTS = tuple(tuple(guided(RandomSource(1, it), ALL_FEATURES)) for it in range(150))


def test_varied_scenarios_are_valid_new_and_break_no_rule():
    varied = set()
    with closing(TargetChoice().open()) as judge:
        for number in range(100):
            run = play_generated(judge, RandomSource(2, number), Mutator(PARENTS).generate)
            assert (run.violations, run.no_ops) == ([], {})
            assert not any(map(event_problem, run.events))
            varied.add(repr(tuple(run.events)))
    assert len(varied.difference(map(repr, PARENTS))) > 95


def test_each_ingredient_that_switches_a_feature_on_is_one_that_scenarios_have():
    assert _FEATURE_OF.keys() <= set().union(*map(ingredients, PARENTS))


def test_features_are_concentrated_on():
    def drains(**aim):
        def generator(*arguments):
            return generate(*arguments, **aim)

        steps = (unjudged_steps(RandomSource(1, n), ALL_FEATURES, generator) for n in range(60))
        return sum(isinstance(step.event, ev.Drain) for each in steps for step in each)

    assert drains(always={"drains"}) > 5 * drains()


def entry(name, *marks):
    return Entry((node(name),), frozenset(marks))


def test_the_corpus_keeps_only_what_adds_a_mark_and_what_it_has_not_weighed(tmp_path):
    earlier = Corpus(tmp_path)
    for each in (entry("a", 1), entry("b", 1), entry("c", 2), entry("d", 3)):
        earlier.add(each, keep_on_disk=True)
    later = Corpus(tmp_path)
    names = {read_scenario(Path(it.source))[0].node.name: it.source for it in later.stored()}
    assert names.keys() == {"a", "c", "d"}
    later.note_played([names["a"], names["c"]])
    later.add(entry("a", 1), keep_on_disk=True)
    later.add(entry("e", 1, 2), keep_on_disk=True)
    later.minimise()
    assert {read_scenario(it)[0].node.name for it in tmp_path.iterdir()} == {"d", "e"}


def test_vetted_scenarios_like_those_that_reached_the_change_go_first():
    every, favouring = vetted_scenarios(), Favouring()
    assert favouring.likeliest(every, 20) == []
    for it in every[:200]:
        favouring.learn(it, has_reached='"drain"' in it.text)
    assert sum('"drain"' in it.text for it in favouring.likeliest(every[200:], 20)) >= 18


@pytest.mark.parametrize(
    ("has_base", "engines"), [(False, {"vetted"}), (True, {"vetted", "guided"})]
)
def test_a_gate_varies_scenarios_for_a_change_only_beside_a_base(has_base, engines, tmp_path):
    aim = {"changed": frozenset({7}), "has_base": has_base}
    searches = Searches(Options(TargetChoice(), 1, 60, ("vetted", "guided"), tmp_path, **aim))
    searches.corpus.add(Entry((node(),), frozenset({7})), keep_on_disk=False)
    assert {searches.next(0, 60, [], Stats(), ()).provenance.engine for _ in range(4)} == engines


def test_scenarios_that_reach_a_changed_line_are_favoured(tmp_path):
    def share(changed):
        corpus, draw = Corpus(tmp_path, frozenset(changed)), random.Random(1)
        for number in range(10):
            corpus.add(entry(f"n{number}", number), keep_on_disk=False)
        picks = Counter(corpus.pick(draw, 1)[0][0].node.name for _ in range(200))
        return picks["n7"] / 200

    assert share([]) < 0.2 < 0.6 < share([7])


def test_an_entry_ends_before_the_first_violation():
    with closing(TargetChoice(faults=("index-from-one",)).open()) as judge:
        run = judge.play([node(), job()])
    assert run.violations
    assert Guide(("code", "model")).entry(run, frozenset({5})) == Entry((node(),), frozenset())


@nightly_only
def test_a_guided_search_leaves_a_corpus_that_the_next_one_plays(cli, tmp_path):
    assert cli(*QUICK, "--engine", "guided").status == 0
    [kept, *_] = (tmp_path / ".allocheck" / "corpus" / "scenarios").iterdir()
    for other in _:
        other.unlink()
    kept.write_text((PLANTED / "wildcard-as-prefix.json").read_text())
    flags = ("--engine", "guided", "--fault", "wildcard-as-prefix", "--steps", "1")
    done = cli(*QUICK, *flags)
    assert (done.status, done.json["scenarios"]) == (1, 1)
    kept.write_text("{")
    done = cli(*QUICK, *flags)
    assert done.status == 2
    assert kept.name in done.err


def test_around_stays_near_its_scenario(cli):
    fault = "distinct-property-reschedule"
    done = cli(*QUICK, "--fault", fault, "--around", PLANTED / f"{fault}.json", "--max-findings", 1)
    assert [it["rule"] for it in done.json["findings"]] == ["constraints.distinct-property"]
    assert sum(done.json["hits"].values()) > 5


@nightly_only
def test_only_the_chosen_rules_are_judged(cli):
    flags = (
        "--fault",
        "index-from-one,memory-max-always",
        "--features",
        "memory-max",
        "--steps",
        1000,
    )

    def rules(*chosen):
        done = cli(*QUICK, *flags, *chosen, "--out", chosen[1])
        return {it["rule"] for it in done.json["findings"]}

    assert rules("--rules", "Capacity") == {"capacity.memory-max"}
    others = rules("--skip-rules", "agreement,capacity.memory-max")
    assert "count.names" in others
    assert not any(it.startswith(("agreement.", "capacity.memory-max")) for it in others)


def test_rules_that_had_nothing_to_judge_are_no_pass(cli, tmp_path):
    shutil.copytree(Path(__file__).parents[2] / "examples/first_fit", tmp_path, dirs_exist_ok=True)
    done = cli(*QUICK, "--target", "adapter:Adapter", "--rules", "reconnect", "--steps", 20)
    assert done.status == 2
    assert "could not decide" in (tmp_path / ".allocheck/report/summary.md").read_text()[:40]


def test_a_run_says_how_much_of_the_vetted_corpus_it_played(cli):
    done = cli(*QUICK, "--engine", "vetted")
    assert (done.status, list(done.json["steps_by_engine"])) == (0, ["vetted"])
    played, total = done.json["scenarios"], len(vetted_scenarios())
    assert 0 < played < total and f"{played} of the {total:,} vetted scenarios" in done.err


@nightly_only
def test_a_finding_of_a_skipped_rule_is_not_called_fixed(cli):
    flags = (*QUICK, "--fault", "index-from-one")
    assert cli(*flags).status == 1
    done = cli(*flags, "--rules", "ports")
    assert (done.status, done.json["fixed"]) == (0, [])


def test_max_findings_ends_the_search_and_junit_has_its_times(cli, tmp_path):
    faults = "index-from-one,speculative-commit,disk-unchecked"
    done = cli(
        "fuzz", "--time", "1h", "--seed", 1, "--fault", faults, "--max-findings", 1, "--json"
    )
    assert (done.status, len(done.json["findings"])) == (1, 1)
    junit = ElementTree.parse(tmp_path / ".allocheck" / "report" / "junit.xml")
    run, finding = (float(it.get("time")) for it in junit.iter("testcase"))
    assert 0 < finding <= run == float(junit.getroot().get("time"))


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (("--features", "premption"), 'did you mean "preemption"?'),
        (("--rules", "cores.exlusive"), 'did you mean "cores.exclusive"?'),
        (("--rules", "cores", "--skip-rules", "cores"), "leave no rule"),
        (("--max-findings", "0"), "--max-findings '0': expected a whole number"),
        (("--around", "absent.json"), "absent.json: cannot read it"),
        (("--changed", "/dev/null"), "counts no coverage"),
    ],
)
def test_a_bad_aim_is_refused(cli, flags, said):
    done = cli("fuzz", *flags)
    assert done.status == 2
    assert said in done.err


@pytest.mark.parametrize(
    ("runs", "counts"),
    [(".", False), ("xxxxx", True), ("xxxx.xxx", True), ("x..", False), ("xxxx.xx.", False)],
)
def test_a_breach_of_a_vetted_scenario_counts_if_nearly_every_run_shows_it(runs, counts):
    class Moody(Reference):
        turns = iter(runs)

        def reset(self):
            self.is_deaf = next(self.turns) == "x"
            return super().reset()

        def apply(self, event):
            return self._cluster if self.is_deaf else super().apply(event)

    given = Text("line 1", format_scenario([node("n1")]))
    search = Search(provenance_of(TargetChoice(), "vetted", 0), range(0), 60, given=(given,))
    stats = search.run(Judge(Moody()), lambda: False)
    assert (bool(stats.hits), list(Moody.turns)) == (counts, [])
    assert [rule for rule, _ in stats.rare] == ["intake.node"] * ("x" in runs and not counts)


@pytest.mark.nomad
def test_the_catalogue_does_not_excuse_a_breach_of_a_vetted_scenario(nomad, monkeypatch, tmp_path):
    target = TargetChoice(nomad=replace(nomad("1.11.3"), version=VETTED_FROM))
    passed = [Text("line 1", known_faults()["no-preemption-for-cores"].scenario.read_text())]
    monkeypatch.setattr("allocheck.fuzz.searches.vetted_scenarios", lambda: passed)
    baseline = load_baseline(["catalogue"], target.nomad_version, lambda _: None)
    options = Options(target, 1, 600, ("vetted",), tmp_path, baseline=baseline)
    with Pool(target, 1) as pool:
        news = list(Campaign(options, pool, lambda: False).run())
    (finding,) = (it.finding for it in news if isinstance(it, Found))
    assert (finding.violation.rule, finding.reproduced) == ("preemption.placed", 5)
    assert baseline.reason_for(finding) is None
