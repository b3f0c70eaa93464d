"""What an adapter needs: the `Target` to subclass, the events it gets, the data it gives back."""

from allocheck.spec import events
from allocheck.spec.cluster import Alloc, Attempt, Cluster, Grant, PortGrant, TaskGrant
from allocheck.spec.jobs import Group, Job, JobSpec, Task
from allocheck.spec.nodes import Node, NodeSpec
from allocheck.spec.subjects import reported, submitted
from allocheck.spec.target import Feature, Target

__all__ = [
    "Alloc",
    "Attempt",
    "Cluster",
    "Feature",
    "Grant",
    "Group",
    "Job",
    "JobSpec",
    "Node",
    "NodeSpec",
    "PortGrant",
    "Target",
    "Task",
    "TaskGrant",
    "events",
    "reported",
    "submitted",
]
