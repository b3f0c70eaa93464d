"""The model."""

from allocheck.spec.model.allocs import *
from allocheck.spec.model.cluster import *
from allocheck.spec.model.deployments import *
from allocheck.spec.model.jobs import *
from allocheck.spec.model.nodes import *
from allocheck.spec.model.records import *
