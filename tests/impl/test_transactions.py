import pytest

from allocheck.impl.bitsets import Pool
from allocheck.impl.journal import Journal
from allocheck.impl.node_state import NodeState
from allocheck.spec.model import Group, Node, Port, Task

ASK = Group("app", tasks=(Task(cores=1),), ports=(Port("http"),))


def holdings(host):
    return host.memory.reserved, dict(host.cores.holders), dict(host.ports["127.0.0.1"].holders)


@pytest.fixture
def host():
    return NodeState(Journal(), Node("n1"))


def test_only_a_commit_publishes(host):
    with host.journal.transaction():
        host.reserve(ASK, ASK.ports, None)
    assert holdings(host) == (0, {}, {})
    with host.journal.transaction() as transaction:
        host.reserve(ASK, ASK.ports, None)
        transaction.commit()
    assert holdings(host) == (100, {0: 1}, {20000: 1})


def test_an_outer_rollback_undoes_an_inner_commit(host):
    with host.journal.transaction():
        with host.journal.transaction() as inner:
            host.reserve(ASK, ASK.ports, None)
            inner.commit()
        assert holdings(host) == (100, {0: 1}, {20000: 1})
    assert holdings(host) == (0, {}, {})


def test_an_exception_rolls_back_even_a_committed_transaction(host):
    with pytest.raises(KeyError), host.journal.transaction() as transaction:
        host.reserve(ASK, ASK.ports, None)
        transaction.commit()
        raise KeyError
    assert holdings(host) == (0, {}, {})


def test_a_shared_number_is_free_only_when_its_last_holder_leaves():
    journal, pool = Journal(), Pool(10, 12, barred=[11])
    for number in (10, 10, 11, 5):
        pool.hold(journal, number)
    for number in (10, 11, 5):
        pool.release(journal, number)
    assert list(pool.free_numbers()) == [12]
    pool.release(journal, 10)
    assert list(pool.free_numbers()) == [10, 12]
