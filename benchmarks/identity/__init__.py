"""Whether one cause is one finding, and whether "known" hides anything."""
