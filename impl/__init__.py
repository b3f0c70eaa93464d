"""The optimised scheduler. It returns exactly the reference's cluster, and shares none of its
logic: if it did, their agreement would prove nothing.

| To follow | Read |
|---|---|
| An event, until the cluster is at rest | scheduler, intake, deployment_watcher, drainer |
| One evaluation | generic_scheduler, reconciler, system_scheduler, pacing, evaluation |
| The choice of a node | ranking, batch, node_queue, node_classes, selection, task_group |
| The state and its indexes | state, alloc_table, node_state, ledger, bitsets, journal |

Throughout, `run` is an `Evaluation`, `ask` the `TaskGroup` to be placed, and `host` a `NodeState`.
checks/planted replaces some of the small functions here, to see whether a mistake would be caught.
"""
