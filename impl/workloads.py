"""Events of elastic workloads, on a node's book."""

from allocheck.impl.books import Book
from allocheck.spec.model import Workload, replace
from allocheck.spec.model import events as ev


def record_workload(book: Book, event: ev.LedgerEvent) -> bool:
    """Says whether the node has more to offer afterwards."""
    journal, workloads = book.journal, dict(book.node.workloads)
    if isinstance(event, ev.AddWorkload):
        buffer = event.most - event.size if event.running else 0
        new = Workload(event.resource, event.least, event.most, event.size + buffer, buffer)
        with journal.transaction() as attempt:
            within_budget = book.ledger(event.resource).admit(journal, new)
            journal.assign(
                book, "node", replace(book.node, workloads=workloads | {event.workload: new})
            )
            if not event.trial and (within_budget or event.running):
                attempt.commit()
        return False
    old = workloads[event.workload]
    ledger = book.ledger(old.resource)
    reserved_before = ledger.reserved
    if isinstance(event, ev.Request):
        workloads[event.workload] = ledger.request(journal, old, event)
    elif isinstance(event, ev.StartMigration):
        workloads[event.workload] = ledger.start_migration(journal, old)
    else:
        ledger.remove(journal, workloads.pop(event.workload))
    journal.assign(book, "node", replace(book.node, workloads=workloads))
    return ledger.reserved < reserved_before
