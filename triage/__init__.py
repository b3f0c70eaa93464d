"""From a breach to a finding: shrinking, triggers, identity, baselines and the catalogue."""
