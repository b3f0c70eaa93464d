"""Two clusters that must be equal: around a dry run, and beside the reference."""

from dataclasses import replace

import pytest

from allocheck.spec.model import Incident
from allocheck.spec.model import events as ev
from allocheck.spec.model.constants import TIMER_EARLY_S
from tests.builders import ALWAYS, HOUR, fail, having, job, last_step, node, oldest, verdicts

DRY_RUN = ev.DryRun(ev.Scale("web", "app", 2))
STALE = Incident("stale-index", "ports", "it lists one too many")


@pytest.mark.parametrize(
    ("left_s", "said"),
    [(TIMER_EARLY_S, ["timer-during-dry-run"]), (TIMER_EARLY_S + 1, ["breach"])],
)
def test_a_change_around_a_dry_run_is_excused_only_by_a_timer_that_is_due(left_s, said):
    step = last_step(node(), job(reschedule=ALWAYS), fail(ago_s=HOUR - left_s), DRY_RUN)
    assert verdicts("purity.dry-run", step) == []
    after = having(step.after, oldest(step.after), desired="stop")
    assert verdicts("purity.dry-run", replace(step, after=after)) == said


@pytest.mark.parametrize(
    ("changes", "said"), [({"recorded_ports": (80,)}, []), ({"eligible": False}, ["breach"])]
)
def test_a_dry_run_changes_no_node_but_its_port_record_has_a_rule_of_its_own(changes, said):
    step = last_step(node(), job(), DRY_RUN)
    after = replace(step.after, nodes={"n1": replace(step.after.nodes["n1"], **changes)})
    assert verdicts("purity.dry-run", replace(step, after=after)) == said


@pytest.mark.parametrize(
    ("changes", "said"),
    [({}, []), ({"incidents": (STALE,)}, []), ({"blocked": frozenset({"web"})}, ["breach"])],
)
def test_the_cluster_equals_the_references_in_all_but_incidents(changes, said):
    step = last_step(node(), job())
    step = replace(step, reference=step.after, after=replace(step.after, **changes))
    assert verdicts("agreement.same-cluster", step) == said


@pytest.mark.parametrize(("kind", "said"), [("stale-index", ["breach"]), ("panic", [])])
def test_only_a_stale_index_is_blamed_on_the_indexes(kind, said):
    step = last_step(node())
    after = replace(step.after, incidents=(replace(STALE, kind=kind),))
    assert verdicts("agreement.indexes", replace(step, after=after)) == said
