"""The name under which campaign.py imports `WorkerLost`."""

from allocheck.fuzz.worker import WorkerLost

__all__ = ["WorkerLost"]
