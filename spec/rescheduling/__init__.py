"""Rescheduling: keeping work running when allocations and nodes fail.

This chapter has four reasons to replace an allocation, each with its own timing. (Evictions and
updates have chapters of their own.) Only the first and the third are "reschedules" in Nomad's
sense, and follow the group's reschedule policy.

    it failed                 after a delay, and only while its policy has attempts left
    its node went down        at once, whatever the policy
    its node is disconnected  as if it had failed, but it may yet come back
    its node is drained       a few at a time, as the replacements report their health

1. `backoff.py`: the reschedule policy.
2. `disconnects.py`: nodes that fall silent, and who survives when they come back.
3. `drains.py`: emptying a node on purpose.
4. `alloc_events.py`: what clients' reports do, and an operator's stop of one allocation.
5. `node_events.py`: what each change of a node does.
"""
