"""Preemption: making room for important work by evicting other work.

1. `priorities.py`: who may evict whom.
2. `victims.py`: which of those are evicted.

The rest of the chapter is not Nomad's, and you can skip it. It is another way to share a full node:
workloads that grow and shrink, from an autoscaler for virtual machines.

3. `elastic.py`: the ledger of their reservations.
4. `ledger_events.py`: what their events do.
"""
