"""The search: generator, shrinker and campaigns."""
