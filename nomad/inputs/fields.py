"""The allow-list: all that is ever taken from Nomad's records. See shapes.py for the notation."""

from allocheck.nomad.inputs.shapes import OPAQUE, Each, Maybe, Needed

_NUMBER, _TEXT, _FLAG = Maybe(0), Maybe(""), Maybe(False)
_CONSTRAINTS = [{"LTarget": "", "Operand": "=", "RTarget": ""}]
_AFFINITIES = [{**_CONSTRAINTS[0], "Weight": 50}]
_SPREADS = [{"Attribute": Needed(""), "Weight": 50, "SpreadTarget": [{"Value": "", "Percent": 0}]}]
_PORTS = [{"Label": "", "Value": 0, "HostNetwork": "default", "IgnoreCollision": False}]
_NETWORKS = [{"Mode": "host", "IP": "", "ReservedPorts": _PORTS, "DynamicPorts": _PORTS}]
_LIFECYCLE = Maybe({"Hook": "main", "Sidecar": False})
# A group takes what these leave out from its job, and then from the defaults of its type.
_POLICIES = {
    "Update": Maybe({
        "MaxParallel": _NUMBER, "Canary": _NUMBER, "AutoPromote": _FLAG, "AutoRevert": _FLAG,
        "ProgressDeadline": _NUMBER, "Stagger": _NUMBER, "MinHealthyTime": _NUMBER,
        "HealthyDeadline": _NUMBER, "HealthCheck": _TEXT,
    }),
    "Migrate": Maybe({"MaxParallel": _NUMBER}),
}  # fmt: skip
_RESCHEDULE = Maybe({
    "Attempts": _NUMBER, "Unlimited": _FLAG, "Interval": _NUMBER, "Delay": _NUMBER,
    "DelayFunction": _TEXT, "MaxDelay": _NUMBER,
})  # fmt: skip
_RESOURCES = {
    "CPU": _NUMBER, "Cores": _NUMBER, "MemoryMB": _NUMBER, "MemoryMaxMB": 0, "SecretsMB": 0,
    "Networks": _NETWORKS, "NUMA": Maybe({"Affinity": "none"}),
    "Devices": [
        {"Name": Needed(""), "Count": 1, "Constraints": _CONSTRAINTS, "Affinities": OPAQUE}
    ],
}  # fmt: skip
_SERVICES = [{
    "Name": "", "Provider": "consul", "PortLabel": "",
    "Checks": [{"Type": "", "Expose": False, "PortLabel": ""}],
    "Connect": Maybe({
        "SidecarService": Maybe({"Port": "", "Proxy": {"TransparentProxy": OPAQUE}}),
        "SidecarTask": {
            "Name": "", "Driver": "", "Resources": Maybe(_RESOURCES), "KillTimeout": _NUMBER,
            "Config": OPAQUE, "Env": OPAQUE,
        },
        "Gateway": Maybe({"Ingress": OPAQUE, "Terminating": OPAQUE, "Mesh": OPAQUE}),
    }),
}]  # fmt: skip
_SIGNAL = {"ChangeMode": "", "ChangeSignal": "SIGHUP"}
TASK = {
    "Name": Needed(""), "Driver": Needed(""), "Kind": "", "Resources": _RESOURCES,
    "Constraints": _CONSTRAINTS, "Affinities": _AFFINITIES, "Lifecycle": _LIFECYCLE,
    "KillTimeout": 5 * 10**9, "KillSignal": "", "Services": _SERVICES,
    "Vault": Maybe(_SIGNAL), "Schedule": OPAQUE, "Secrets": [{"Provider": ""}],
    "Config": Each(OPAQUE), "Env": Each(OPAQUE), "Meta": Each(OPAQUE), "User": "",
    "Templates": [{**_SIGNAL, "EmbeddedTmpl": "", "SourcePath": "", "DestPath": ""}],
    "Artifacts": [{"GetterSource": ""}],
}  # fmt: skip
_GROUP = {
    "Name": Needed(""), "Count": _NUMBER, "Scaling": {"Min": 1}, "Tasks": [TASK],
    "Constraints": _CONSTRAINTS, "Affinities": _AFFINITIES, "Spreads": _SPREADS,
    "EphemeralDisk": {"SizeMB": 300, "Sticky": False, "Migrate": False},
    "Networks": _NETWORKS, "Services": _SERVICES, "ReschedulePolicy": _RESCHEDULE, **_POLICIES,
    "Disconnect": {"LostAfter": 0, "Replace": True, "Reconcile": "", "StopOnClientAfter": 0},
    "MaxClientDisconnect": 0, "StopAfterClientDisconnect": 0, "PreventRescheduleOnLost": False,
    "Volumes": OPAQUE, "Meta": Each(OPAQUE),
}  # fmt: skip
JOB = {
    "ID": "", "Name": "", "Namespace": "", "Type": "service", "Priority": 0, "Stop": False,
    "Status": "", "AllAtOnce": False, "Datacenters": [""], "NodePool": "default",
    "Constraints": _CONSTRAINTS, "Affinities": _AFFINITIES, "Spreads": _SPREADS,
    "TaskGroups": Needed([_GROUP]), "Reschedule": _RESCHEDULE, **_POLICIES,
    "Periodic": OPAQUE, "ParameterizedJob": OPAQUE, "Dispatched": False, "Multiregion": OPAQUE,
    "Meta": Each(OPAQUE), "CreateIndex": 0, "JobModifyIndex": 0,
}  # fmt: skip

_MEMORY_AND_DISK = {"Memory": {"MemoryMB": 0}, "Disk": {"DiskMB": 0}}
_DRAIN = {"Deadline": 0, "IgnoreSystemJobs": False}
NODE = {
    "ID": Needed(""), "Name": "", "Datacenter": "", "NodeClass": "", "NodePool": "default",
    "Status": "ready", "SchedulingEligibility": "eligible", "ModifyIndex": 0, "NodeMaxAllocs": 0,
    "Attributes": Each(""), "Meta": Each(""),
    "Drivers": Each({"Detected": False, "Healthy": False}),
    "DrainStrategy": Maybe({**_DRAIN, "DrainSpec": Maybe(_DRAIN), "ForceDeadline": ""}),
    "ReservedResources": {
        "Cpu": {"CpuShares": 0, "ReservedCpuCores": [0]}, **_MEMORY_AND_DISK,
        "Networks": {"ReservedHostPorts": ""},
    },
    "NodeResources": Needed({
        "Cpu": {"CpuShares": 0, "TotalCpuCores": 0, "ReservableCpuCores": [0]}, **_MEMORY_AND_DISK,
        "Processors": {"Topology": Maybe({
            "OverrideTotalCompute": 0,
            "Cores": [{
                "ID": 0, "SocketID": 0, "BaseSpeed": 0, "MaxSpeed": 0, "GuessSpeed": 0,
                "Disable": False,
            }],
        })},
        "MinDynamicPort": 0, "MaxDynamicPort": 0, "Networks": _NETWORKS,
        "NodeNetworks": [{"Addresses": [{"Alias": "", "Address": "", "ReservedPorts": ""}]}],
        "Devices": [{
            "Vendor": "", "Type": "", "Name": "", "Instances": [{"ID": "", "Healthy": False}],
            "Attributes": Each({
                "Int": _NUMBER, "Float": Maybe(0.0), "String": _TEXT, "Bool": _FLAG, "Unit": "",
            }),
        }],
    }),
}  # fmt: skip

ALLOC = {
    "ID": Needed(""), "Name": Needed(""), "Namespace": "default", "JobID": Needed(""),
    "TaskGroup": Needed(""), "NodeID": "", "DesiredStatus": "run", "ClientStatus": "pending",
    "CreateIndex": 0, "ModifyIndex": 0, "AllocModifyIndex": 0, "ModifyTime": 0,
    "PreviousAllocation": "", "NextAllocation": "", "FollowupEvalID": "", "DeploymentID": "",
    "TaskStates": Each({"FinishedAt": ""}), "AllocStates": [{"Value": "", "Time": ""}],
    "DeploymentStatus": Maybe({"Healthy": _FLAG, "Canary": False}),
    "DesiredTransition": {
        "Migrate": False, "MigrateDisablePlacement": False, "ForceReschedule": False,
    },
    "RescheduleTracker": Maybe({
        "LastReschedule": "", "Events": [{"RescheduleTime": 0, "Delay": 0, "PrevNodeID": ""}],
    }),
    "AllocatedResources": Maybe({
        "Shared": {"DiskMB": 0, "Ports": [{"Label": "", "HostIP": "", "Value": 0}]},
        "TaskLifecycles": Each(_LIFECYCLE),
        "Tasks": Each({
            "Cpu": {"CpuShares": 0, "ReservedCores": [0]},
            "Memory": {"MemoryMB": 0, "MemoryMaxMB": 0}, "Networks": _NETWORKS,
            "Devices": [{"Vendor": "", "Type": "", "Name": "", "DeviceIDs": [""]}],
        }),
    }),
}  # fmt: skip
EVALUATION = {
    "ID": "", "Namespace": "default", "JobID": "", "Status": "", "WaitUntil": "",
    "CreateIndex": 0, "ModifyIndex": 0, "ModifyTime": 0, "FailedTGAllocs": Each({}),
    "StatusDescription": "", "TriggeredBy": "",
}  # fmt: skip
DEPLOYMENT = {
    "ID": "", "Namespace": "default", "JobID": "", "Status": "", "CreateIndex": 0,
    "JobCreateIndex": 0, "JobSpecModifyIndex": 0,
    "TaskGroups": Each({
        "DesiredTotal": 0, "DesiredCanaries": 0, "Promoted": False, "PlacedAllocs": 0,
        "HealthyAllocs": 0, "UnhealthyAllocs": 0, "RequireProgressBy": "",
    }),
}  # fmt: skip
SUMMARY = {"Namespace": "default", "JobID": "", "Summary": Each({"Complete": 0, "Failed": 0})}
SETTINGS = {
    "SchedulerAlgorithm": "binpack", "MemoryOversubscriptionEnabled": False,
    "PreemptionConfig": Each(False), "PauseEvalBroker": False,
}  # fmt: skip
