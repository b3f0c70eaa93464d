"""A baseline can declare a change of behaviour as intended."""

import pytest

from allocheck.errors import InputError
from allocheck.triage.baseline import load_baseline
from allocheck.triage.baseline_file import Accepted, accept, read_entries
from tests.fuzz.test_guidance import PLANTED, QUICK

HEAD = 'format = "allocheck-baseline/2"\n'


def intended(rule="capacity.memory-max", trigger='"task.memory_max_mb"', reason="See the notes"):
    return f'# why\n[[intended]]\nrule = "{rule}"\ntrigger = {trigger}\nreason = "{reason}"\n'


@pytest.mark.parametrize(
    ("entry", "is_known"),
    [
        (intended(), True),
        (intended(trigger='["task.memory_max_mb", "drain"]'), False),
        (intended(rule="capacity.fits"), False),
    ],
)
def test_it_covers_the_findings_of_its_rule_that_need_its_trigger(cli, tmp_path, entry, is_known):
    (tmp_path / "baseline.toml").write_text(HEAD + entry)
    flags = ("--fault", "memory-max-always", "--baseline", "baseline.toml")
    done = cli("replay", PLANTED / "memory-max-always.json", *flags)
    assert (done.status, "intended: See the notes" in done.out) == (int(not is_known), is_known)


@pytest.mark.parametrize(
    ("entry", "said"),
    [
        (intended(rule="capacity.most"), "unknown rule"),
        (intended(trigger='"task.memory_mxa"'), "no ingredient 'task.memory_mxa'"),
        (intended(trigger="[]"), "it needs an ingredient"),
        (intended(reason=" "), "it needs a reason"),
        ('[[intended]]\nrule = "status.job"', 'the field "trigger" is missing'),
    ],
)
def test_a_mistake_in_it_is_named(tmp_path, entry, said):
    (path := tmp_path / "baseline.toml").write_text(HEAD + entry)
    with pytest.raises(InputError, match=rf"baseline.toml: intended\[0\].*{said}"):
        load_baseline([str(path)], None, lambda finding_id: None)


@pytest.mark.parametrize("text", [intended(), f"[known]\n\n{intended()}", f"{intended()}[known]"])
def test_accepting_a_finding_keeps_it(tmp_path, text):
    (path := tmp_path / "baseline.toml").write_text(HEAD + text)
    entries = {"status.job-0123abcd": Accepted("a"), "status.job-0123abce": Accepted("b")}
    for key, entry in entries.items():
        accept(path, {key: entry})
    known, changes = read_entries(path)
    assert (known, len(changes)) == (entries, 1)
    assert intended() in path.read_text()


def test_a_search_names_an_entry_that_matched_nothing(cli, tmp_path):
    (tmp_path / "baseline.toml").write_text(HEAD + intended())
    done = cli(*QUICK, "--baseline", "baseline.toml")
    assert done.status == 0 and "No finding matched the intended change" in done.err
