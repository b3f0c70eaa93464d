"""Rollouts: how a new version of a job replaces the old.

1. `updates.py`: which changes an allocation can take in place, and which replace it.
2. `limits.py`: how many may be replaced at a time, and how many canaries go first.
3. `pacing.py`: holding the reconciler to those limits.
4. `deployments.py`: when a deployment fails, is promoted, and succeeds.
5. `deployment_events.py`: what an operator can do to one.
"""
