"""What every worker on Nomad needs. Their fork server imports this, so the work is done once."""

import gc

import allocheck.fuzz.campaign  # noqa: F401
from allocheck.triage.catalogue import known_faults

for _fault in known_faults().values():
    _ = _fault.causes
gc.freeze()
