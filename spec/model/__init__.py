"""The model: the data that the scheduler works on. It decides nothing.

1. `nodes.py`: the machines.
2. `jobs.py`: what users ask for. `volumes.py`: the storage that it may need.
3. `allocs.py`: what the scheduler makes of the two, and when that counts against a node.
4. `deployments.py`: the record of a new version being rolled out.
5. `cluster.py`: all of these at one moment.
6. `events.py`: all that can happen to a cluster from outside.

`Workload`, `Account` and the last four events belong to elastic reservations, which Nomad does not
have. Pass over them until preemption/elastic.py.

To look up when you meet them: `choices.py` (where Nomad is free to choose), `releases.py` (where
its releases differ on purpose), `constants.py`, `records.py` (`replace`), `metrics.py` (what a
server says of its own work), and `ranges.py` with `validity/` (what a server refuses to register).
"""

from allocheck.spec.model.allocs import *
from allocheck.spec.model.cluster import *
from allocheck.spec.model.deployments import *
from allocheck.spec.model.jobs import *
from allocheck.spec.model.nodes import *
from allocheck.spec.model.records import *
from allocheck.spec.model.volumes import *
