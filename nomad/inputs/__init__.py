"""What operators bring: their clusters, snapshots and job files. None of it is ours, so every
record is checked, and only scheduling fields are taken."""
