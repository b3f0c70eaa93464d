"""What an adapter needs: the `Target` to subclass, the events it gets, the data it gives back."""

from allocheck.spec.model import events
from allocheck.spec.model import Alloc, Attempt, Cluster, Grant, PortGrant, TaskGrant
from allocheck.spec.model import Group, Job, JobSpec, JobStatus, Task
from allocheck.spec.model import Parameterized, Periodic, Rejection, VolumeAsk
from allocheck.spec.model import CsiPlugin, CsiVolume, CsiVolumeSpec, HostVolume, Node, NodeSpec
from allocheck.spec.rescheduling.alloc_events import reported
from allocheck.spec.allocation.job_events import submitted
from allocheck.target import Feature, Target

__all__ = [
    "Alloc",
    "Attempt",
    "Cluster",
    "CsiPlugin",
    "CsiVolume",
    "CsiVolumeSpec",
    "Feature",
    "Grant",
    "Group",
    "HostVolume",
    "Job",
    "JobSpec",
    "JobStatus",
    "Node",
    "NodeSpec",
    "Parameterized",
    "Periodic",
    "PortGrant",
    "Rejection",
    "Target",
    "Task",
    "TaskGrant",
    "VolumeAsk",
    "events",
    "reported",
    "submitted",
]
