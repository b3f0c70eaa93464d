"""Job files load as a server stores them, and can be fuzzed."""

import json
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from allocheck.checks.targets.choice import TargetChoice
from allocheck.errors import InputError
from allocheck.fuzz.engines.play import play_generated
from allocheck.fuzz.generator.source import RandomSource
from allocheck.fuzz.user_jobs import UserJobs
from allocheck.fuzz.user_jobs.adapting import adapted
from allocheck.fuzz.user_jobs.clusters import made_for
from allocheck.nomad.inputs.capture import Capture
from allocheck.nomad.inputs.jobs import MISUSED_CONNECT, stored_job, submitted_job
from allocheck.nomad.inputs.offline import job_as_json
from allocheck.nomad.target import NomadTarget
from allocheck.nomad.wire import Http
from allocheck.operators.job_file import INVALID, JobReader
from allocheck.spec.allocation.feasibility import unsuitable
from allocheck.spec.model import Cluster, Constraint, Group, JobSpec
from allocheck.spec.model.releases import LAST_KNOWN
from allocheck.spec.model.validity import event_problem
from tests.conftest import nightly_only

EXAMPLES = Path(__file__).parents[2] / "examples"
SAMPLES = Path(__file__).parents[1] / "samples"
REGIONS = EXAMPLES / "jobs" / "regions.json"
READER = JobReader(lambda: pytest.fail("JSON needs no binary"), LAST_KNOWN)


@pytest.mark.nomad
@pytest.mark.parametrize("version", ["1.9.7", "1.11.3"])
def test_a_file_loads_as_the_server_stores_it(nomad, version):
    binary = nomad(version)
    with closing(NomadTarget(binary)) as target:
        target.reset()
        with closing(Http(target.ports[0])) as http:
            for path in [EXAMPLES / "jobs" / "api.nomad.hcl", *SAMPLES.glob("*.hcl")]:
                own = JobReader(lambda: binary, binary.version).read(path)
                http.call(
                    "POST", "jobs", json.loads(job_as_json(binary, path, path.read_text(), (), {}))
                )
                stored = stored_job(http.get(f"job/{own.job.id}"), "the server")
                assert (own.job.spec, own.not_modelled) == (stored.job.spec, stored.not_modelled)


@pytest.mark.nomad
def test_hcl_takes_variables_however_the_files_are_saved(nomad, tmp_path):
    text = (EXAMPLES / "jobs" / "api.nomad.hcl").read_text()
    path, values = tmp_path / "api.nomad", tmp_path / "values.hcl"
    path.write_text(text.replace("default = 3", "").replace("\n", "\r\n"), encoding="utf-16")
    values.write_text("count = 5\r\n", encoding="utf-8-sig")
    reader = JobReader(lambda: nomad("1.11.3"), LAST_KNOWN)
    assert replace(reader, variables=["count=7"]).read(path).job.groups[0].count == 7
    assert replace(reader, variable_files=[values]).read(path).job.groups[0].count == 5
    with pytest.raises(InputError, match="needs --var or --var-file for: count"):
        reader.read(path)


@pytest.mark.nomad
def test_a_job_that_no_server_would_take_casts_doubt(nomad, tmp_path):
    valid, path = EXAMPLES / "jobs" / "api.nomad.hcl", tmp_path / "api.nomad"
    path.write_text(valid.read_text().replace('job "api"', 'job "an api"'))
    reader = JobReader(lambda: nomad("1.11.3"), LAST_KNOWN)
    assert [reader.read(it).not_modelled for it in (valid, path)] == [(), (INVALID,)]


@pytest.mark.parametrize(
    ("mode", "service", "is_misused"),
    [
        ("bridge", {"Connect": {"SidecarService": {}}, "Checks": [{"Expose": True}]}, False),
        ("host", {"Connect": {"SidecarService": {}}}, True),
        ("bridge", {"Connect": {"SidecarService": {}}, "Name": "Api"}, True),
        ("bridge", {"Checks": [{"Expose": True}]}, True),
        ("host", {"Connect": {"Gateway": {"Mesh": {}}}}, False),
        ("none", {"Connect": {"Gateway": {"Mesh": {}}}}, True),
    ],
)
def test_connect_as_a_server_refuses_it_casts_doubt(mode, service, is_misused):
    group = {"Name": "app", "Tasks": [{"Name": "main", "Driver": "docker"}]}
    group |= {"Networks": [{"Mode": mode}], "Services": [{"Name": "api"} | service]}
    own = submitted_job({"ID": "web", "TaskGroups": [group]}, "a test", LAST_KNOWN, "default")
    assert own.not_modelled == (MISUSED_CONNECT,) * is_misused


@pytest.mark.parametrize(("region", "doubts"), [("", 0), ("global", 0), ("eu", 0), ("us", 1)])
def test_a_job_for_another_region_casts_doubt(region, doubts):
    groups = [{"Name": "app", "Tasks": [{"Name": "main", "Driver": "docker"}]}]
    own = submitted_job({"ID": "a", "Region": region, "TaskGroups": groups}, "", LAST_KNOWN, "ns")
    assert len(own.as_placed(Capture(Cluster(), region="eu")).not_modelled) == doubts


def test_json_reads_the_same_bare_in_lower_case_or_in_utf_16(tmp_path):
    text, path = REGIONS.read_text(), tmp_path / "job.json"
    for variant in (json.dumps(json.loads(text)["Job"]), text.lower()):
        path.write_text(variant, encoding="utf-16")
        assert READER.read(path) == READER.read(REGIONS)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"Count": 10', '"Count": "ten"', r"TaskGroups\[0\].Count: expected a whole number"),
        ('"Driver": "exec", ', "", r"Tasks\[0\].Driver: it is missing"),
        ("set_contains_any", "contains", "Operand: 'contains' is not one of"),
        ("{", "// mine\n{", "not valid JSON: it begins with a comment"),
        ("{", "/* mine */ {", "not valid JSON: it begins with a comment"),
        ("{", "```json\n{", "not valid JSON: it begins with a Markdown fence"),
        ('"Count": 10', '"Count": NaN', "not valid JSON: NaN"),
        ('"RTarget": "1"', '"RTarget": "one"', "limit of distinct_property"),
    ],
)
def test_a_mistake_is_named_with_its_place(tmp_path, old, new, message):
    (path := tmp_path / "job.json").write_text(REGIONS.read_text().replace(old, new, 1))
    with pytest.raises(InputError, match=message):
        READER.read(path)


@pytest.mark.parametrize(
    "terms",
    [
        [("${attr.kernel.name}", "=", "linux"), ("${meta.gpu}", "is_not_set", "")],
        [("${attr.cpu.numcores}", ">", "4"), ("${attr.cpu.numcores}", "<=", "5")],
        [("${attr.consul.version}", "semver", ">= 1.8.0, < 2")],
        [("${node.unique.name}", "regexp", r"^edge-\d{2}$")],
        [("${meta.tags}", "set_contains", "a,b"), ("${node.class}", "!=", "small")],
        [("${attr.driver.docker}", "=", "1"), ("${attr.driver.docker.version}", "version", "> 20")],
    ],
)
def test_a_cluster_is_made_to_fit_the_constraints(terms):
    job = JobSpec("web", (Group("app"),), constraints=tuple(Constraint(*it) for it in terms))
    for nodes in made_for([job]):
        assert len(nodes) >= 3 and not any(unsuitable(job, job.groups[0], it) for it in nodes)


def test_constraints_that_nothing_meets_are_refused():
    never = (Constraint("${meta.a}", "=", "1"), Constraint("${meta.a}", "=", "2"))
    with pytest.raises(InputError, match="no node could be made"):
        made_for([JobSpec("web", (Group("app"),), constraints=never)])


def test_scenarios_keep_to_the_job_and_are_valid():
    job = adapted(READER.read(REGIONS).job.spec, LAST_KNOWN, "file")
    own, judge = UserJobs((job,), made_for([job])), TargetChoice().open()
    assert len({node.meta["region"] for node in own.clusters[0]}) == 10
    for number in range(15):
        run = play_generated(judge, RandomSource(1, number), own.generate)
        assert run.violations == [] and not any(map(event_problem, run.events))
        assert all(it.constraints == job.constraints for it in run.clusters[-1].jobs.values())


@nightly_only
def test_a_job_on_nodes_of_a_snapshot_meets_a_planted_fault(cli, tmp_path):
    job = json.loads(REGIONS.read_text().replace("meta.region", "meta.rack").replace("ams", "a,b"))
    job["Job"]["TaskGroups"][0]["Count"] = 3
    (tmp_path / "job.json").write_text(json.dumps(job))
    flags = "--fault", "distinct-property-reschedule", "--steps", 200, "--seed", 1, "--workers", 1
    done = cli(
        "fuzz", "--job", "job.json", "--snapshot", EXAMPLES / "cluster.json", *flags, "--json"
    )
    assert "constraints.distinct-property" in {it["rule"] for it in done.json["findings"]}
    assert "Give --nomad" in cli("fuzz", "--job", "job.json").err
