"""The finding store and its renderings."""
