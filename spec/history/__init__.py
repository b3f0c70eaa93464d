"""History: what a server remembers beyond the present, and what it may forget.

1. `versions.py`: going back to an earlier version, and writes that insist on one.
2. `children.py`: periodic and parameterized jobs, and the jobs that they launch.
3. `garbage.py`: forgetting what is over.

A restart of the server has no file, since it must change nothing. What was blocked, delayed,
draining or deploying carries on under the new leader.
"""
