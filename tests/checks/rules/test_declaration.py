"""A rule or a witness is declared in one place, and takes its place in the order from there."""

from itertools import groupby

from allocheck.checks.rules import RULES, RULES_BY_ID
from allocheck.checks.witnesses import WITNESSES


def test_no_two_rules_share_an_id_or_a_rank():
    assert len(RULES_BY_ID) == len({it.rank for it in RULES}) == len(RULES)


def test_causes_are_judged_before_their_consequences():
    """The first rule that objects names a finding, so a change of order changes findings' IDs."""
    assert " ".join(family for family, _ in groupby(it.family for it in RULES)) == (
        "status evaluation purity intake volumes elastic ports cores devices ports cores devices "
        "capacity ports cores devices capacity constraints volumes constraints preemption "
        "deployment reconnect disruption deployment reschedule count system progress deployment "
        "reschedule progress system preemption disruption count deployment progress reconnect "
        "score devices deployment status intake agreement"
    )


def test_each_witness_has_its_own_id():
    assert len({it.id for it in WITNESSES}) == len(WITNESSES)
