"""Allocation: from a job to allocations on nodes.

Two questions are kept apart. *Where can one more allocation of a group go?* A node must pass three
filters, and those that do are ranked.

1. `feasibility.py`: does the node suit the group at all? `operators.py` and `versions.py` have the
   constraint operators, to look up.
2. `distinct.py` and `volumes.py`: is it far enough from the job's other allocations, and is the
   group's data there? `csi.py` and `csi_claims.py` ask the same of network storage.
3. `resources.py` and `devices.py`: is there room?
4. `scoring.py`: which of those nodes is best?

*What should be placed, updated or stopped?* A reconciler answers that, and never looks for room.

5. `slots.py`: which allocations count toward a group's `count`.
6. `reconciler.py`: service and batch jobs.
7. `node_reconciler.py`: system and sysbatch jobs.
8. `job_events.py`: what it does to run, change or stop a job.
9. `status.py`: the status that a job then shows.
"""
