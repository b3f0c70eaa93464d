import pytest

from allocheck.impl.bitsets import Pool
from allocheck.impl.books import Book
from allocheck.impl.journal import Journal
from allocheck.spec.model import Group, Node, Port, Task

ASK = Group("app", tasks=(Task(cores=1),), ports=(Port("http"),))


def holdings(book):
    return book.memory.reserved, dict(book.cores.holders), dict(book.ports["127.0.0.1"].holders)


@pytest.fixture
def book():
    return Book(Journal(), Node("n1"))


def test_only_a_commit_publishes(book):
    with book.journal.transaction():
        book.reserve(ASK, ASK.ports, None)
    assert holdings(book) == (0, {}, {})
    with book.journal.transaction() as transaction:
        book.reserve(ASK, ASK.ports, None)
        transaction.commit()
    assert holdings(book) == (100, {0: 1}, {20000: 1})


def test_an_outer_rollback_undoes_an_inner_commit(book):
    with book.journal.transaction():
        with book.journal.transaction() as inner:
            book.reserve(ASK, ASK.ports, None)
            inner.commit()
        assert holdings(book) == (100, {0: 1}, {20000: 1})
    assert holdings(book) == (0, {}, {})


def test_an_exception_rolls_back_even_a_committed_transaction(book):
    with pytest.raises(KeyError), book.journal.transaction() as transaction:
        book.reserve(ASK, ASK.ports, None)
        transaction.commit()
        raise KeyError
    assert holdings(book) == (0, {}, {})


def test_a_shared_number_is_free_only_when_its_last_holder_leaves():
    journal, pool = Journal(), Pool(10, 12, barred=[11])
    for number in (10, 10, 11, 5):
        pool.hold(journal, number)
    for number in (10, 11, 5):
        pool.release(journal, number)
    assert list(pool.free_numbers()) == [12]
    pool.release(journal, 10)
    assert list(pool.free_numbers()) == [10, 12]
