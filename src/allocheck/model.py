"""What a `Target` needs: the class to subclass, the events it gets, the data it gives back."""

from allocheck.spec.model import events
from allocheck.spec.model import Account, Affinity, Alloc, Attempt, Cluster, Constraint, CsiPlugin, CsiVolume, CsiVolumeSpec, Deployment, Device, DeviceAsk, DeviceGrant, Disconnect, Draining, Grant, Group, HostNetwork, HostVolume, Incident, Job, JobSpec, JobStatus, Node, NodeSpec, Parameterized, Periodic, Port, PortGrant, Rejection, Reschedule, Reserved, Rollout, Share, Spread, Task, TaskGrant, Update, VolumeAsk, Workload
from allocheck.spec.rescheduling.alloc_events import reported
from allocheck.spec.allocation.job_events import submitted
from allocheck.target import Feature, Target

__all__ = ['Account', 'Affinity', 'Alloc', 'Attempt', 'Cluster', 'Constraint', 'CsiPlugin', 'CsiVolume', 'CsiVolumeSpec', 'Deployment', 'Device', 'DeviceAsk', 'DeviceGrant', 'Disconnect', 'Draining', 'Feature', 'Grant', 'Group', 'HostNetwork', 'HostVolume', 'Incident', 'Job', 'JobSpec', 'JobStatus', 'Node', 'NodeSpec', 'Parameterized', 'Periodic', 'Port', 'PortGrant', 'Rejection', 'Reschedule', 'Reserved', 'Rollout', 'Share', 'Spread', 'Target', 'Task', 'TaskGrant', 'USUAL', 'Update', 'VolumeAsk', 'Workload', 'events', 'reported', 'submitted']
